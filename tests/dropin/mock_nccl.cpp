// Enough of NCCL, over MPI and on host memory, to test the drop-in without a GPU. It reduces only
// f32 by sums. Like NCCL, it calls its own exported functions, and a non-blocking split fills the
// caller's pointer later.
#include <mpi.h>
#include <nccl.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <thread>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming): the names are NCCL's.

struct ncclComm {
  using Clock = std::chrono::steady_clock;

  MPI_Comm ranks;
  bool blocking;
  std::atomic<Clock::time_point> busy_until{};
  std::atomic<bool> splitting = false;
  std::jthread splitter;

  ncclResult_t be_busy(int milliseconds) {
    if (blocking) return ncclSuccess;
    busy_until = Clock::now() + std::chrono::milliseconds(milliseconds);
    return ncclInProgress;
  }

  [[nodiscard]] bool is_busy() const { return splitting || Clock::now() < busy_until.load(); }
};

namespace {

thread_local int depth = 0;
thread_local ncclResult_t group_result = ncclSuccess;

ncclResult_t at_group_end(ncclResult_t result) {
  if (depth == 0 || result != ncclInProgress) return result;
  group_result = result;
  return ncclSuccess;
}

template <class Run>
ncclResult_t operate(ncclComm_t comm, const Run& run) {
  if (comm->is_busy()) return ncclInvalidArgument;
  run();
  return at_group_end(comm->be_busy(1));
}

int bytes_of(size_t count, ncclDataType_t type) {
  return static_cast<int>(type == ncclUint8 ? count : 4 * count);
}

}  // namespace

extern "C" {

ncclResult_t ncclGetVersion(int* version) {
  *version = 21899;
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* /*uniqueId*/) { return ncclSuccess; }
const char* ncclGetErrorString(ncclResult_t /*result*/) { return "a result of the mock"; }
const char* ncclGetLastError(ncclComm_t /*comm*/) { return "an error of the mock"; }

ncclResult_t ncclGroupStart() {
  if (depth++ == 0) group_result = ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (depth == 0) return ncclInvalidUsage;
  return --depth == 0 ? group_result : ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int /*nranks*/, ncclUniqueId /*commId*/,
                                    int rank, ncclConfig_t* config) {
  *comm = new ncclComm{MPI_COMM_NULL, config == nullptr || config->blocking != 0};
  MPI_Comm_split(MPI_COMM_WORLD, 0, rank, &(*comm)->ranks);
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
  *comm = new ncclComm{MPI_COMM_SELF, true};
  return ncclSuccess;
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t* newcomm,
                           ncclConfig_t* /*config*/) {
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split(comm->ranks, color < 0 ? MPI_UNDEFINED : color, key, &part);
  *newcomm = nullptr;
  comm->splitting = true;
  comm->splitter = std::jthread([=] {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    if (color >= 0) std::atomic_ref(*newcomm).store(new ncclComm{part, comm->blocking});
    comm->splitting = false;
  });
  if (comm->blocking) comm->splitter.join();
  return ncclSuccess;
}

ncclResult_t ncclCommShrink(ncclComm_t comm, int* excludeRanksList, int excludeRanksCount,
                            ncclComm_t* newcomm, ncclConfig_t* /*config*/, int /*shrinkFlags*/) {
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group kept = MPI_GROUP_NULL;
  MPI_Comm_group(comm->ranks, &all);
  MPI_Group_excl(all, excludeRanksCount, excludeRanksList, &kept);
  *newcomm = new ncclComm{MPI_COMM_NULL, true};
  MPI_Comm_create_group(comm->ranks, kept, 0, &(*newcomm)->ranks);
  return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) { return comm->be_busy(10); }

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) { return ncclCommDestroy(comm); }

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* asyncError) {
  *asyncError = comm->is_busy() ? ncclInProgress : ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* count) {
  return comm->is_busy() ? ncclInvalidArgument
                         : static_cast<ncclResult_t>(MPI_Comm_size(comm->ranks, count));
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  return static_cast<ncclResult_t>(MPI_Comm_rank(comm->ranks, rank));
}

ncclResult_t ncclCommCuDevice(ncclComm_t /*comm*/, int* device) {
  *device = -1;
  return ncclSuccess;
}

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t* op, void* /*scalar*/,
                                      ncclDataType_t /*datatype*/,
                                      ncclScalarResidence_t /*residence*/, ncclComm_t /*comm*/) {
  *op = static_cast<ncclRedOp_t>(ncclNumOps + 1000);
  return ncclSuccess;
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t /*op*/, ncclComm_t /*comm*/) { return ncclSuccess; }

ncclResult_t ncclAllGather(const void* sendbuff, void* recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t /*stream*/) {
  const int bytes = bytes_of(sendcount, datatype);
  const std::vector own(static_cast<const char*>(sendbuff),
                        static_cast<const char*>(sendbuff) + bytes);
  return operate(comm, [&] {
    PMPI_Allgather(own.data(), bytes, MPI_BYTE, recvbuff, bytes, MPI_BYTE, comm->ranks);
  });
}

ncclResult_t ncclAllReduce(const void* sendbuff, void* recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t /*stream*/) {
  if (datatype != ncclFloat32 || op != ncclSum) return ncclInvalidArgument;
  return operate(comm, [&] {
    PMPI_Allreduce(sendbuff == recvbuff ? MPI_IN_PLACE : sendbuff, recvbuff,
                   static_cast<int>(count), MPI_FLOAT, MPI_SUM, comm->ranks);
  });
}

ncclResult_t ncclBroadcast(const void* /*sendbuff*/, void* recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm,
                           cudaStream_t /*stream*/) {
  return operate(
      comm, [&] { PMPI_Bcast(recvbuff, bytes_of(count, datatype), MPI_BYTE, root, comm->ranks); });
}

ncclResult_t ncclBcast(void* buff, size_t count, ncclDataType_t datatype, int root, ncclComm_t comm,
                       cudaStream_t stream) {
  return ncclBroadcast(buff, buff, count, datatype, root, comm, stream);
}

ncclResult_t ncclReduce(const void*, void*, size_t, ncclDataType_t, ncclRedOp_t, int, ncclComm_t,
                        cudaStream_t) {
  return ncclInvalidArgument;
}
ncclResult_t ncclReduceScatter(const void*, void*, size_t, ncclDataType_t, ncclRedOp_t, ncclComm_t,
                               cudaStream_t) {
  return ncclInvalidArgument;
}
ncclResult_t ncclSend(const void*, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t) {
  return ncclInvalidArgument;
}
ncclResult_t ncclRecv(void*, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t) {
  return ncclInvalidArgument;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
