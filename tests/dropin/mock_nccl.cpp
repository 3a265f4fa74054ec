// The functions of the mock that create, describe and end communicators.
#include "tests/dropin/mock_nccl.hpp"

#include <sys/socket.h>

#include <cstdlib>

using namespace venturi;
using mock::at_group_end;

// NOLINTBEGIN(readability-identifier-naming): the names are NCCL's.
extern "C" {

ncclResult_t ncclGetVersion(int* version) {
  *version = 21899;
  return ncclSuccess;
}

/// A connection as NCCL's socket transport takes it.
void mock_accept(int listener, int* accepted) { *accepted = accept(listener, nullptr, nullptr); }

ncclResult_t ncclGetUniqueId(ncclUniqueId* /*uniqueId*/) { return ncclSuccess; }
const char* ncclGetErrorString(ncclResult_t /*result*/) { return "a result of the mock"; }
const char* ncclGetLastError(ncclComm_t /*comm*/) { return "an error of the mock"; }

// Every process of the job takes part, and one thread at a time.
ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int nranks, ncclUniqueId /*commId*/, int rank,
                                    ncclConfig_t* config) {
  if (comm == nullptr || rank < 0 || rank >= nranks) return at_group_end(ncclInvalidArgument);
  MPI_Comm all = MPI_COMM_NULL;
  PMPI_Comm_split(MPI_COMM_WORLD, 0, rank, &all);
  *comm = new ncclComm(all, config == nullptr || config->blocking != 0);
  return at_group_end((*comm)->be_busy(50));
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank) {
  return ncclCommInitRankConfig(comm, nranks, commId, rank, nullptr);
}

ncclResult_t ncclCommInitRankScalable(ncclComm_t* newcomm, int nranks, int myrank, int /*nId*/,
                                      ncclUniqueId* commIds, ncclConfig_t* config) {
  return ncclCommInitRankConfig(newcomm, nranks, *commIds, myrank, config);
}

ncclResult_t ncclCommInitAll(ncclComm_t* comm, int /*ndev*/, const int* /*devlist*/) {
  MPI_Comm alone = MPI_COMM_NULL;
  PMPI_Comm_dup(MPI_COMM_SELF, &alone);
  *comm = new ncclComm(alone, true);
  return ncclSuccess;
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t* newcomm,
                           ncclConfig_t* config) {
  if (comm == nullptr || newcomm == nullptr) return at_group_end(ncclInvalidArgument);
  const bool blocks = config == nullptr ? comm->blocking : config->blocking != 0;
  MPI_Comm part = MPI_COMM_NULL;
  PMPI_Comm_split(comm->ranks->mpi, color < 0 ? MPI_UNDEFINED : color, key, &part);
  ncclComm_t child = color < 0 ? nullptr : new ncclComm(part, blocks);
  if (comm->blocking) {
    *newcomm = child;
    return ncclSuccess;
  }
  *newcomm = nullptr;
  if (comm->splitter.joinable()) comm->splitter.join();
  comm->splitting = true;
  comm->splitter = std::jthread([=] {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    if (child != nullptr) std::atomic_ref(*newcomm).store(child);
    comm->splitting = false;
  });
  return ncclSuccess;
}

ncclResult_t ncclCommShrink(ncclComm_t comm, int* excludeRanksList, int excludeRanksCount,
                            ncclComm_t* newcomm, ncclConfig_t* /*config*/, int /*shrinkFlags*/) {
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group kept = MPI_GROUP_NULL;
  MPI_Comm rest = MPI_COMM_NULL;
  PMPI_Comm_group(comm->ranks->mpi, &all);
  PMPI_Group_excl(all, excludeRanksCount, excludeRanksList, &kept);
  PMPI_Comm_create_group(comm->ranks->mpi, kept, 0, &rest);
  *newcomm = new ncclComm(rest, true);
  return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  return comm == nullptr ? ncclSuccess : comm->be_busy(10);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  delete comm;
  return ncclSuccess;
}

// It is not freed. Calls block here, so a test cannot know that another thread's has begun.
ncclResult_t ncclCommAbort(ncclComm_t comm) {
  if (comm == nullptr) return ncclSuccess;
  comm->ranks->aborted = true;
  if (comm->splitter.joinable()) comm->splitter.join();
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* asyncError) {
  if (comm == nullptr || asyncError == nullptr) return ncclInvalidArgument;
  *asyncError = comm->is_busy() ? ncclInProgress : ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* count) {
  if (comm == nullptr || comm->is_busy()) return ncclInvalidArgument;
  *count = comm->ranks->count;
  return ncclSuccess;
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  if (comm == nullptr) return ncclInvalidArgument;
  *rank = comm->ranks->own;
  return ncclSuccess;
}

ncclResult_t ncclCommCuDevice(ncclComm_t /*comm*/, int* device) {
  const char* named = std::getenv("TEST_MOCK_DEVICE");
  *device = named != nullptr ? std::stoi(named) : -1;
  return ncclSuccess;
}

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t* op, void* scalar, ncclDataType_t datatype,
                                      ncclScalarResidence_t residence, ncclComm_t comm) {
  if (comm == nullptr || comm->is_busy() || static_cast<size_t>(datatype) >= operation_type_count)
    return ncclInvalidArgument;
  mock::Factor factor{datatype, 0, residence == ncclScalarDevice ? scalar : nullptr};
  if (factor.late == nullptr)
    std::memcpy(&factor.bits, scalar, element_bytes(static_cast<ElementType>(datatype)));
  const std::lock_guard lock(comm->factors_mutex);
  int number = ncclNumOps + 1000;
  while (!comm->factors.try_emplace(number, factor).second) ++number;
  *op = static_cast<ncclRedOp_t>(number);
  return ncclSuccess;
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t comm) {
  if (comm == nullptr) return ncclInvalidArgument;
  const std::lock_guard lock(comm->factors_mutex);
  return comm->factors.erase(op) == 1 ? ncclSuccess : ncclInvalidArgument;
}

// Later releases of NCCL have these two.
ncclResult_t ncclSetEncryption(const void* /*config*/) { return ncclSuccess; }

ncclResult_t ncclSignal(int /*peer*/, int /*sigIdx*/, int /*ctx*/, unsigned /*flags*/,
                        ncclComm_t /*comm*/, cudaStream_t /*stream*/) {
  return ncclSuccess;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
