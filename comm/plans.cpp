#include "comm/plans.hpp"

#include <algorithm>

namespace venturi {
namespace {

struct Range {
  u64 offset;
  u64 bytes;
};

/// Adds the stages of one operation to a plan.
class Planner {
 public:
  Planner(int rank, int ranks, size_t operation, Plan& plan)
      : rank_(rank), ranks_(ranks), operation_(operation), plan_(plan) {}

  void put(Range range, int peer, Channel channel) {
    add({LaneId::Role::put, {peer, channel}},
        {range.bytes, {Port::input(range.offset)}, {Port::of_ring(peer, channel)}});
  }

  void take(Range range, int peer, Channel channel) {
    add({LaneId::Role::take, {peer, channel}},
        {range.bytes, {Port::of_ring(peer, channel)}, {Port::output(range.offset)}});
  }

  void copy(u64 bytes) {
    add({LaneId::Role::combine, {rank_, Channel::direct}},
        {bytes, {Port::input(0)}, {Port::output(0)}});
  }

  /// Two shots: each shard goes to its owner, which reduces it and sends one frame to everyone. In
  /// place, a chunk's result comes back only after the chunk has left, so nothing is lost.
  void allreduce(u64 bytes, ReduceOp op) {
    const Range own = shard(bytes, rank_);
    Stage reduction{.bytes = own.bytes,
                    .sinks = {Port::output(own.offset)},
                    .divisor = op == ReduceOp::avg ? static_cast<u32>(ranks_) : 1};
    for (int peer = 0; peer < ranks_; ++peer) {
      if (peer == rank_) {
        reduction.sources.push_back(Port::input(own.offset));
        continue;
      }
      put(shard(bytes, peer), peer, Channel::scatter);
      reduction.sources.push_back(Port::of_ring(peer, Channel::scatter));
      reduction.sinks.push_back(Port::of_ring(peer, Channel::gather));
      take(shard(bytes, peer), peer, Channel::gather);
    }
    add({LaneId::Role::combine, {rank_, Channel::scatter}}, std::move(reduction));
  }

 private:
  /// Shards keep their buffer's alignment, so a short message leaves the last ranks without one.
  [[nodiscard]] Range shard(u64 bytes, int owner) const {
    constexpr u64 alignment = 128;
    const u64 each = round_up(ceil_div(bytes, static_cast<u64>(ranks_)), alignment);
    const u64 offset = std::min(bytes, each * static_cast<u64>(owner));
    return {offset, std::min(each, bytes - offset)};
  }

  void add(LaneId lane, Stage stage) {
    stage.operation = operation_;
    plan_.add(lane, std::move(stage));
  }

  int rank_;
  int ranks_;
  size_t operation_;
  Plan& plan_;
};

}  // namespace

Plan plan_group(int rank, int ranks, std::span<const Operation> operations) {
  Plan plan;
  for (size_t index = 0; index < operations.size(); ++index) {
    const Operation& operation = operations[index];
    const u64 bytes = operation.signature.bytes();
    Planner planner(rank, ranks, index, plan);
    switch (operation.signature.kind) {
      case OperationKind::send: planner.put({0, bytes}, operation.peer, Channel::direct); break;
      case OperationKind::recv: planner.take({0, bytes}, operation.peer, Channel::direct); break;
      case OperationKind::copy: planner.copy(bytes); break;
      case OperationKind::allreduce: planner.allreduce(bytes, operation.signature.op); break;
    }
  }
  return plan;
}

}  // namespace venturi
