#include "base/error.hpp"
#include "tools/support/callers.hpp"

namespace venturi::support {
namespace {

venturiResult_t exchange(const Call& call, int rank, const Buffers& buffers, venturiComm_t comm) {
  const auto type = static_cast<venturiDataType_t>(call.type);
  const int to = call.receiver_of(rank);
  const int from = call.sender_to(rank);
  if (to != nobody && from != nobody) {
    return venturiSendRecv(buffers.input, call.count, to, buffers.output, call.count, from, type,
                           comm, buffers.stream);
  }
  if (to != nobody) return venturiSend(buffers.input, call.count, type, to, comm, buffers.stream);
  if (from == nobody) return venturiSuccess;
  return venturiRecv(buffers.output, call.count, type, from, comm, buffers.stream);
}

venturiResult_t submit_delta(const Call& call, int rank, const Buffers& buffers,
                             venturiComm_t comm) {
  const auto [in, out, stream, late_factor, base, sent_base] = buffers;
  const auto type = static_cast<venturiDataType_t>(call.type);
  if (call.pattern == Pattern::allgather)
    return venturiAllGatherDelta(in, out, base, call.count, type, comm, stream);
  if (call.pattern == Pattern::broadcast)
    return venturiBroadcastDelta(in, out, base, call.count, type, call.root, comm, stream);
  // The group's end reports what its calls refuse.
  venturiGroupStart();
  if (const int to = call.receiver_of(rank); to != nobody)
    venturiSendDelta(in, sent_base, call.count, type, to, comm, stream);
  if (const int from = call.sender_to(rank); from != nobody)
    venturiRecvDelta(out, base, call.count, type, from, comm, stream);
  return venturiGroupEnd();
}

venturiResult_t submit(const Call& call, int rank, const Buffers& buffers, venturiRedOp_t op,
                       venturiComm_t comm) {
  if (call.is_delta) return submit_delta(call, rank, buffers, comm);
  const auto [in, out, stream, late_factor, base, sent_base] = buffers;
  const auto type = static_cast<venturiDataType_t>(call.type);
  const size_t count = call.count;
  switch (call.pattern) {
    case Pattern::allreduce: return venturiAllReduce(in, out, count, type, op, comm, stream);
    case Pattern::allgather: return venturiAllGather(in, out, count, type, comm, stream);
    case Pattern::reducescatter:
      return venturiReduceScatter(in, out, count, type, op, comm, stream);
    case Pattern::alltoall: return venturiAlltoAll(in, out, count, type, comm, stream);
    case Pattern::alltoallv: {
      const Shares sent = call.sent_by(rank);
      const Shares received = call.received_by(rank);
      return venturiAlltoAllv(in, sent.counts.data(), sent.offsets.data(), out,
                              received.counts.data(), received.offsets.data(), type, comm, stream);
    }
    case Pattern::broadcast: return venturiBroadcast(in, out, count, type, call.root, comm, stream);
    case Pattern::reduce: return venturiReduce(in, out, count, type, op, call.root, comm, stream);
    case Pattern::gather: return venturiGather(in, out, count, type, call.root, comm, stream);
    case Pattern::scatter: return venturiScatter(in, out, count, type, call.root, comm, stream);
    default: return exchange(call, rank, buffers, comm);
  }
}

}  // namespace

void check_venturi(venturiResult_t result) {
  if (result != venturiSuccess)
    throw Error(static_cast<Status>(result), venturiGetLastError(nullptr));
}

void call_venturi(const Call& call, int rank, const Buffers& buffers, venturiComm_t comm) {
  auto op = static_cast<venturiRedOp_t>(call.op);
  const bool makes_op = call.reduces() && call.op == ReduceOp::premul_sum;
  if (makes_op) {
    const bool late = buffers.late_factor != nullptr;
    const void* factor = &call.factors.at(static_cast<size_t>(rank));
    check_venturi(venturiRedOpCreatePreMulSum(
        &op, late ? buffers.late_factor : factor, static_cast<venturiDataType_t>(call.type),
        late ? venturiScalarDevice : venturiScalarHostImmediate, comm));
  }
  check_venturi(submit(call, rank, buffers, op, comm));
  if (makes_op) check_venturi(venturiRedOpDestroy(op, comm));
}

}  // namespace venturi::support
