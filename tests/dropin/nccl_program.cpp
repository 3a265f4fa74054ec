#include "tests/dropin/nccl_program.hpp"

#include <thread>

#include "base/error.hpp"

namespace venturi::test {
namespace {

ncclResult_t submit_with(const NcclWorld& world, const Trial& trial, ncclRedOp_t op,
                         cudaStream_t stream) {
  const Call& call = trial.call();
  const u8* in = trial.buffers().input;
  u8* out = trial.buffers().output;
  const auto type = static_cast<ncclDataType_t>(call.type);
  ncclComm_t comm = world.comm;
  switch (call.pattern) {
    case Pattern::allreduce: return ncclAllReduce(in, out, call.count, type, op, comm, stream);
    case Pattern::allgather: return ncclAllGather(in, out, call.count, type, comm, stream);
    case Pattern::reducescatter:
      return ncclReduceScatter(in, out, call.count, type, op, comm, stream);
    case Pattern::alltoall: return ncclAlltoAll(in, out, call.count, type, comm, stream);
    case Pattern::broadcast:
      return ncclBroadcast(in, out, call.count, type, call.root, comm, stream);
    case Pattern::reduce: return ncclReduce(in, out, call.count, type, op, call.root, comm, stream);
    case Pattern::gather: return ncclGather(in, out, call.count, type, call.root, comm, stream);
    case Pattern::scatter: return ncclScatter(in, out, call.count, type, call.root, comm, stream);
    default: break;
  }
  const size_t size = element_bytes(call.type);
  CHECK_NCCL(ncclGroupStart());
  for (int to = 0; to < call.ranks; ++to) {
    for (const support::Piece& piece : call.pieces(to)) {
      if (piece.from == world.rank)
        CHECK_NCCL(ncclSend(in + piece.from_offset, piece.bytes / size, type, to, comm, stream));
      if (to == world.rank)
        CHECK_NCCL(
            ncclRecv(out + piece.offset, piece.bytes / size, type, piece.from, comm, stream));
    }
  }
  return ncclGroupEnd();
}

}  // namespace

std::string nccl_error(ncclResult_t result) {
  if (result == ncclSuccess || result == ncclInProgress) return {};
  return concat(ncclGetErrorString(result), ": ", ncclGetLastError(nullptr));
}

ncclUniqueId shared_id() {
  ncclUniqueId id{};
  if (Seat::own_rank() == 0) CHECK_NCCL(ncclGetUniqueId(&id));
  MPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, MPI_COMM_WORLD);
  return id;
}

ncclConfig_t config_that(bool blocks) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = blocks ? 1 : 0;
  return config;
}

ncclResult_t await(ncclComm_t comm) {
  for (ncclResult_t state = ncclInProgress;; std::this_thread::yield()) {
    const ncclResult_t result = ncclCommGetAsyncError(comm, &state);
    if (result != ncclSuccess || state != ncclInProgress)
      return result != ncclSuccess ? result : state;
  }
}

NcclWorld::NcclWorld(bool blocks) {
  ncclConfig_t config = config_that(blocks);
  const ncclUniqueId id = shared_id();
  REQUIRE(nccl_error(blocks ? ncclCommInitRank(&comm, ranks, id, rank)
                            : ncclCommInitRankConfig(&comm, ranks, id, rank, &config)) == "");
  REQUIRE(nccl_error(await(comm)) == "");
}

NcclWorld::~NcclWorld() {
  if (comm == nullptr) return;
  CHECK_NCCL(ncclCommFinalize(comm));
  CHECK_NCCL(await(comm));
  CHECK_NCCL(ncclCommDestroy(comm));
}

const NcclWorld& NcclWorld::shared() {
  static const auto* const world = new NcclWorld;
  return *world;
}

void NcclWorld::submit(const Trial& trial, cudaStream_t stream) const {
  const Call& call = trial.call();
  auto op = static_cast<ncclRedOp_t>(call.op);
  if (call.op == ReduceOp::premul_sum) {
    u64 factor = call.factors.at(rank);
    void* late = const_cast<u8*>(trial.buffers().late_factor);
    CHECK_NCCL(ncclRedOpCreatePreMulSum(
        &op, late != nullptr ? late : &factor, static_cast<ncclDataType_t>(call.type),
        late != nullptr ? ncclScalarDevice : ncclScalarHostImmediate, comm));
  }
  CHECK_NCCL(submit_with(*this, trial, op, stream));
  if (call.op == ReduceOp::premul_sum) CHECK_NCCL(ncclRedOpDestroy(op, comm));
}

void NcclWorld::check_usable(Outcome expected) const {
  const Trial trial(*this, call(Pattern::allreduce, ElementType::f32, large),
                    {.summable = expected != Outcome::compressed});
  CHECK(calls_with(expected, [&] { submit(trial); }) == 1);
  CHECK_NCCL(await(comm));
  trial.check();
}

}  // namespace venturi::test

int main(int argc, char** argv) {
  // Only the mock calls MPI from other threads.
  return venturi::test::run_on_ranks(argc, argv, MPI_THREAD_MULTIPLE);
}
