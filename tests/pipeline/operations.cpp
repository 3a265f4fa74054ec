#include "tests/pipeline/operations.hpp"

#include <map>

namespace venturi::test {

using support::Call;
using support::nobody;
using support::Pattern;

void add_operations(const Call& call, int rank, const support::Buffers& buffers,
                    std::vector<Operation>& group) {
  using enum OperationKind;
  const size_t size = element_bytes(call.type);
  const bool scales = call.reduces() && call.op == ReduceOp::premul_sum;
  const auto add = [&](OperationKind kind, int peer, size_t count, size_t from = 0, size_t to = 0) {
    group.push_back({.signature = {.count = count,
                                   .factor = scales ? call.factors.at(rank) : 0,
                                   .root = has_root(kind) ? call.root : 0,
                                   .kind = kind,
                                   .type = call.type,
                                   .op = call.reduces() ? call.op : ReduceOp{},
                                   .has_base = call.is_delta},
                     .peer = peer,
                     .input = {buffers.input + from * size},
                     .output = {buffers.output + to * size}});
  };
  if (call.pattern == Pattern::send || call.pattern == Pattern::sendrecv) {
    if (call.receiver_of(rank) == rank) return add(copy, rank, call.count);
    if (call.receiver_of(rank) != nobody) add(send, call.receiver_of(rank), call.count);
    if (call.sender_to(rank) != nobody) add(recv, call.sender_to(rank), call.count);
  } else if (call.pattern == Pattern::alltoallv) {
    const support::Shares sent = call.sent_by(rank);
    const support::Shares received = call.received_by(rank);
    for (int peer = 0; peer < call.ranks; ++peer) {
      add(peer == rank ? copy : swap, peer, sent.counts.at(peer), sent.offsets.at(peer),
          received.offsets.at(peer));
      group.back().signature.expected = received.counts.at(peer);
    }
  } else {
    const std::map<Pattern, OperationKind> kinds = {{Pattern::allreduce, allreduce},
                                                    {Pattern::allgather, allgather},
                                                    {Pattern::reducescatter, reducescatter},
                                                    {Pattern::alltoall, alltoall},
                                                    {Pattern::broadcast, broadcast},
                                                    {Pattern::reduce, reduce},
                                                    {Pattern::gather, gather},
                                                    {Pattern::scatter, scatter}};
    add(kinds.at(call.pattern), every_rank, call.count);
  }
}

}  // namespace venturi::test
