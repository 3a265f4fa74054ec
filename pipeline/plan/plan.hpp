// Plans: what one rank does, with nothing of how.
//
// A *ring* is a bounded queue of frames from one rank to another, or to itself. A *step* takes one
// chunk from each of its sources, reduces them if there are several, and puts the result in each of
// its sinks. Taking from a ring decodes, and putting in one encodes, once for all the rings. From a
// ring to rings with no reduction, the frame is *forwarded* as it is, and decoded only for a
// buffer. A *stage* is the same step repeated over the chunks of a range of bytes, so a plan's size
// does not grow with the message.
//
// A *lane* runs its operations in order. Its stages of one operation are a *task*, and take turns
// chunk by chunk, so that a lane which serves several peers keeps all their links busy. Lanes
// advance independently, and no two of a rank use the same end of a ring at once: where a
// collective needs an end that another lane had, it waits at a *fence* for all earlier collectives.
//
// Steps have one order on all ranks: by operation, then offset, then piece of the message, then the
// way that the piece takes. Every lane and ring keeps to it. So the first step that has not run can
// always run, and there is no deadlock with any number of slots.
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <vector>

#include "codec/job.hpp"

namespace venturi {

/// Two ranks have one ring in each direction for each channel. Collectives have `scatter` and
/// `gather`. A message goes by `direct`, and the digests of its receiver's base by `reply`.
enum class Channel : u8 { direct, scatter, gather, reply };
inline constexpr size_t channel_count = 4;

/// No step reduces more, or goes to more rings.
inline constexpr size_t most_operands = 32;

/// A *loop* is the rings from a rank to itself that join two levels of a collective. This is the
/// peer that stands for the one above `level`.
constexpr int loop_peer(int rank, int ranks, size_t level) {
  return level == 0 ? rank : ranks + static_cast<int>(level) - 1;
}

/// A ring as one of its ends sees it: from `peer` as a source, and to `peer` as a sink.
struct RingId {
  int peer = 0;
  Channel channel{};

  auto operator<=>(const RingId&) const = default;
};

/// A *feed* is the chunks that one rank encodes for the same others, in one kind of operation. At
/// each of those ranks one lane has them all, so all see them in one order.
enum class FeedKind : u8 { messages, blocks, pieces, broadcasts };
inline constexpr u32 feed_kinds = 4;
inline constexpr size_t most_ranks_with_history = 64;

/// A feed as one of its ends sees it.
struct FeedId {
  u8 rank = 0;  ///< Its sender, or for the sender its one receiver. See most_ranks_with_history.
  FeedKind kind{};
  bool is_outgoing = false;

  [[nodiscard]] VENTURI_SHARED bool reaches_all() const { return kind >= FeedKind::pieces; }

  [[nodiscard]] VENTURI_SHARED u32 number() const {
    return (u32{rank} * feed_kinds + static_cast<u32>(kind)) * 2 + (is_outgoing ? 1 : 0);
  }
};

struct Port {
  enum class Kind : u8 { input, output, ring };

  Kind kind{};
  RingId ring;
  u64 offset = 0;  ///< In the operation's input or output buffer.

  static Port input(u64 offset) { return {Kind::input, {}, offset}; }
  static Port output(u64 offset) { return {Kind::output, {}, offset}; }
  static Port of_ring(int peer, Channel channel) { return {Kind::ring, {peer, channel}, 0}; }

  [[nodiscard]] bool is_ring() const { return kind == Kind::ring; }
};

/// At most one source and one sink are buffers. A stage of no bytes is the first of its task, and
/// has one step, which only carries the operation's signature.
struct Stage {
  u64 bytes = 0;
  std::vector<Port> sources;  ///< In the order of the reduction.
  std::vector<Port> sinks;
  codec::Scaling scaling;
  u32 operation = 0;  ///< Its position in the group.
  u32 fence = 0;      ///< How many tasks of collectives must have finished before it starts.
  codec::BaseUse base_use{};  ///< It says what the sources are.
  u64 base_offset = 0;
  std::optional<FeedId> feed;  ///< If history can serve it.

  [[nodiscard]] bool reduces() const {
    return base_use == codec::BaseUse::none && (sources.size() > 1 || scaling.operands > 0);
  }
  [[nodiscard]] bool forwards() const;
};

struct LaneId {
  enum class Role : u8 { put, take, copy, combine, complete, relay };

  Role role{};
  RingId ring;

  /// Sends and receives neither wait at fences nor hold them up.
  [[nodiscard]] bool is_collective() const {
    return ring.channel == Channel::scatter || ring.channel == Channel::gather;
  }

  auto operator<=>(const LaneId&) const = default;
};

class Plan {
 public:
  using Lanes = std::map<LaneId, std::vector<Stage>>;

  /// Appends the stages of the group's next operation.
  void add_operation(Lanes added);

  [[nodiscard]] const Lanes& lanes() const { return lanes_; }

 private:
  /// Gives `added` the ends of its rings, and returns whether another lane had any of them.
  bool claim_rings(const Lanes& added);

  Lanes lanes_;
  std::map<std::pair<RingId, bool>, LaneId> owners_;  ///< By ring, and whether it is a source.
  u32 operations_ = 0;
  u32 tasks_ = 0;
  u32 fence_ = 0;
};

/// Goes through the steps of a lane. `AnyStage` has a Stage's `bytes` and `operation`.
template <class AnyStage>
class StepCursor {
 public:
  StepCursor() = default;
  VENTURI_SHARED StepCursor(const AnyStage* first, const AnyStage* end)
      : task_(first), stage_(first), end_(end) {}

  [[nodiscard]] VENTURI_SHARED bool done() const { return stage_ == end_; }
  [[nodiscard]] VENTURI_SHARED const AnyStage& stage() const { return *stage_; }
  [[nodiscard]] VENTURI_SHARED u64 offset() const { return offset_; }

  [[nodiscard]] VENTURI_SHARED u64 bytes(u64 chunk_bytes) const {
    const u64 rest = stage_->bytes - offset_;
    return rest < chunk_bytes ? rest : chunk_bytes;
  }

  /// Returns whether the step that it leaves was the last of its task.
  VENTURI_SHARED bool advance(u64 chunk_bytes) {
    const AnyStage* next = stage_ + 1;
    for (; next != end_ && next->operation == task_->operation; ++next) {
      if (next->bytes <= offset_) continue;
      stage_ = next;
      return false;
    }
    offset_ += chunk_bytes;
    for (stage_ = task_; stage_ != next; ++stage_) {
      if (stage_->bytes > offset_) return false;
    }
    task_ = next;
    offset_ = 0;
    return true;
  }

  VENTURI_SHARED void stop() { stage_ = end_; }

 private:
  const AnyStage* task_ = nullptr;
  const AnyStage* stage_ = nullptr;
  const AnyStage* end_ = nullptr;
  u64 offset_ = 0;
};

}  // namespace venturi
