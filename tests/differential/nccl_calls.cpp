#include "tests/differential/nccl_calls.hpp"

#include <mpi.h>

#include "base/error.hpp"
#include "base/waiting.hpp"

namespace venturi::differential {
namespace {

void submit_messages(const Operation& operation, int own, const Arena& arena, ncclComm_t comm,
                     cudaStream_t stream) {
  const Part& part = operation.parts[own];
  const auto type = static_cast<ncclDataType_t>(part.type);
  const size_t count = operation.shape.count / element_bytes(part.type);
  const bool is_grouped = operation.shape.pattern != Pattern::send;
  if (is_grouped) CHECKED_NCCL(ncclGroupStart());
  for (int to = 0; to < operation.shape.ranks; ++to) {
    for (const support::Piece& piece : operation.shape.pieces(to)) {
      const u8* input = arena.at(part.input) + piece.from_offset;
      u8* output = arena.at(part.output) + piece.offset;
      const int sender = operation.parts[piece.from].comm_rank;
      const int receiver = operation.parts[to].comm_rank;
      if (piece.from == own) CHECKED_NCCL(ncclSend(input, count, type, receiver, comm, stream));
      if (to == own) CHECKED_NCCL(ncclRecv(output, count, type, sender, comm, stream));
    }
  }
  if (is_grouped) CHECKED_NCCL(ncclGroupEnd());
}

ncclResult_t collective(const support::Call& shape, const Part& part, ncclRedOp_t op,
                        const Arena& arena, ncclComm_t comm, cudaStream_t stream) {
  const u8* in = arena.at(part.input);
  u8* out = arena.at(part.output);
  const auto type = static_cast<ncclDataType_t>(part.type);
  const size_t count = shape.count * element_bytes(shape.type) / element_bytes(part.type);
  const int root = shape.root;
  switch (shape.pattern) {
    case Pattern::allreduce: return ncclAllReduce(in, out, count, type, op, comm, stream);
    case Pattern::reducescatter: return ncclReduceScatter(in, out, count, type, op, comm, stream);
    case Pattern::reduce: return ncclReduce(in, out, count, type, op, root, comm, stream);
    case Pattern::allgather: return ncclAllGather(in, out, count, type, comm, stream);
    case Pattern::alltoall: return ncclAlltoAll(in, out, count, type, comm, stream);
    case Pattern::gather: return ncclGather(in, out, count, type, root, comm, stream);
    case Pattern::scatter: return ncclScatter(in, out, count, type, root, comm, stream);
    default:
      return in == out ? ncclBcast(out, count, type, root, comm, stream)
                       : ncclBroadcast(in, out, count, type, root, comm, stream);
  }
}

ncclComm_t split(int own, ncclComm_t parent) {
  ncclComm_t comm = nullptr;
  CHECKED_NCCL(ncclCommSplit(parent, own == none ? NCCL_SPLIT_NOCOLOR : 3, own, &comm, nullptr));
  await(parent);
  if (own == none) return nullptr;
  // A non-blocking split fills the pointer later.
  for (const Deadline idle(0); std::atomic_ref(comm).load() == nullptr;) idle.pause();
  await(comm);
  return comm;
}

}  // namespace

void check_nccl(ncclResult_t result, std::string_view call) {
  if (result == ncclSuccess || result == ncclInProgress) return;
  throw Error(Status::internal_error, call.substr(0, call.find('(')), " gave error ", int{result},
              " (", ncclGetErrorString(result), ": ", ncclGetLastError(nullptr), ")");
}

void await(ncclComm_t comm) {
  ncclResult_t state = ncclInProgress;
  for (const Deadline idle(0);; idle.pause()) {
    CHECKED_NCCL(ncclCommGetAsyncError(comm, &state));
    if (state != ncclInProgress) return check_nccl(state, "the communicator's state");
  }
}

// The MPI drop-in is preloaded too, and is not what is tested.
void barrier() { PMPI_Barrier(MPI_COMM_WORLD); }

void submit(const Operation& operation, int rank, const Arena& arena, ncclComm_t comm,
            cudaStream_t stream) {
  const int own = operation.part_of(rank);
  const Part& part = operation.parts[own];
  const support::Call& shape = operation.shape;
  if (part.as_messages) return submit_messages(operation, own, arena, comm, stream);
  auto op = static_cast<ncclRedOp_t>(shape.op);
  if (shape.op == ReduceOp::premul_sum) {
    u64 factor = shape.factors[own];
    const bool late = part.factor.bytes > 0;
    CHECKED_NCCL(
        ncclRedOpCreatePreMulSum(&op, late ? static_cast<void*>(arena.at(part.factor)) : &factor,
                                 static_cast<ncclDataType_t>(shape.type),
                                 late ? ncclScalarDevice : ncclScalarHostImmediate, comm));
  }
  check_nccl(collective(shape, part, op, arena, comm, stream), name_of(shape.pattern));
  if (shape.op == ReduceOp::premul_sum) CHECKED_NCCL(ncclRedOpDestroy(op, comm));
}

ncclComm_t create(const Communicator& wanted, int rank, ncclComm_t parent) {
  const int own = position_of(wanted.ranks, rank);
  if (wanted.parent != none) return split(own, parent);
  ncclUniqueId id{};
  if (rank == 0) CHECKED_NCCL(ncclGetUniqueId(&id));
  PMPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, MPI_COMM_WORLD);
  const auto ranks = static_cast<int>(wanted.ranks.size());
  ncclComm_t comm = nullptr;
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  if (wanted.blocking) {
    CHECKED_NCCL(ncclCommInitRank(&comm, ranks, id, own));
  } else {
    CHECKED_NCCL(ncclCommInitRankConfig(&comm, ranks, id, own, &config));
  }
  await(comm);
  return comm;
}

void warm_up(ncclComm_t comm, u8* scratch, cudaStream_t stream) {
  int ranks = 0;
  CHECKED_NCCL(ncclCommCount(comm, &ranks));
  const u8* in = scratch;
  u8* out = scratch + scratch_bytes / 2;
  const auto run = [&](ncclResult_t result) {
    check_nccl(result, "a collective");
    await(comm);
  };
  // The size decides the algorithm, and whether a drop-in takes the call.
  for (const size_t bytes : {size_t{64}, 8 * kib, 96 * kib, 768 * kib, scratch_bytes / 2}) {
    const size_t count = bytes / sizeof(float);
    const size_t block = count / ranks;
    run(ncclAlltoAll(in, out, block, ncclFloat, comm, stream));
    run(ncclAllReduce(in, out, count, ncclFloat, ncclSum, comm, stream));
    run(ncclAllGather(in, out, block, ncclFloat, comm, stream));
    run(ncclReduceScatter(in, out, block, ncclFloat, ncclSum, comm, stream));
    run(ncclBroadcast(in, out, count, ncclFloat, 0, comm, stream));
  }
  // So does the number of calls in a group.
  for (const size_t block : {size_t{16}, kib}) {
    CHECKED_NCCL(ncclGroupStart());
    for (int call = 0; call < 8; ++call)
      CHECKED_NCCL(ncclAllGather(in, out, block, ncclFloat, comm, stream));
    run(ncclGroupEnd());
  }
}

}  // namespace venturi::differential
