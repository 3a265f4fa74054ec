#include "pipeline/transport/nccl/library.hpp"
#include "tools/support/callers.hpp"

namespace venturi::support {
namespace {

/// By sends and receives, as programs do before NCCL 2.28.
void move_pieces(const Call& call, int rank, const Buffers& buffers, ncclComm_t comm) {
  const auto type = static_cast<ncclDataType_t>(call.type);
  const size_t size = element_bytes(call.type);
  in_nccl_group([&] {
    for (int to = 0; to < call.ranks; ++to) {
      for (const Piece& piece : call.pieces(to)) {
        if (piece.from == rank) {
          VENTURI_NCCL(Send, buffers.input + piece.from_offset, piece.bytes / size, type, to, comm,
                       buffers.stream);
        }
        if (to == rank) {
          VENTURI_NCCL(Recv, buffers.output + piece.offset, piece.bytes / size, type, piece.from,
                       comm, buffers.stream);
        }
      }
    }
  });
}

void submit(const Call& call, int rank, const Buffers& buffers, ncclRedOp_t op, ncclComm_t comm) {
  const auto [in, out, stream, late_factor, base, sent_base] = buffers;
  const auto type = static_cast<ncclDataType_t>(call.type);
  const size_t count = call.count;
  switch (call.pattern) {
    case Pattern::allreduce: return VENTURI_NCCL(AllReduce, in, out, count, type, op, comm, stream);
    case Pattern::allgather: return VENTURI_NCCL(AllGather, in, out, count, type, comm, stream);
    case Pattern::reducescatter:
      return VENTURI_NCCL(ReduceScatter, in, out, count, type, op, comm, stream);
    case Pattern::broadcast:
      return VENTURI_NCCL(Broadcast, in, out, count, type, call.root, comm, stream);
    case Pattern::reduce:
      return VENTURI_NCCL(Reduce, in, out, count, type, op, call.root, comm, stream);
    default: return move_pieces(call, rank, buffers, comm);
  }
}

}  // namespace

std::shared_ptr<ncclComm> make_stock_nccl(Bootstrap& ranks) {
  ncclUniqueId id{};
  if (ranks.rank() == 0) VENTURI_NCCL(GetUniqueId, &id);
  ncclComm_t comm = nullptr;
  VENTURI_NCCL(CommInitRank, &comm, ranks.ranks(), ranks.gather(id).front(), ranks.rank());
  return {comm, nccl().ncclCommDestroy};
}

void call_nccl(const Call& call, int rank, const Buffers& buffers, ncclComm* comm) {
  auto op = static_cast<ncclRedOp_t>(call.op);
  const bool makes_op = call.reduces() && call.op == ReduceOp::premul_sum;
  if (makes_op) {
    u64 factor = call.factors.at(static_cast<size_t>(rank));
    VENTURI_NCCL(RedOpCreatePreMulSum, &op, &factor, static_cast<ncclDataType_t>(call.type),
                 ncclScalarHostImmediate, comm);
  }
  submit(call, rank, buffers, op, comm);
  if (makes_op) VENTURI_NCCL(RedOpDestroy, op, comm);
}

}  // namespace venturi::support
