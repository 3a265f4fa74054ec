// Plans: what one rank does, with nothing of how.
//
// A *ring* is a bounded queue of frames from one rank to another. A *step* takes one chunk from
// each of its sources, reduces them if there are several, and puts the result in each of its sinks.
// Taking from a ring decodes, and putting in one encodes, once for all the rings. A *stage* is the
// same step repeated over the chunks of a range of bytes, so a plan's size does not grow with the
// message. A *lane* runs its stages in order. Lanes advance independently, and no two of a rank
// use the same end of a ring.
#pragma once

#include <compare>
#include <map>
#include <vector>

#include "base/portable.hpp"

namespace venturi {

/// Two ranks have one ring in each direction for each channel.
enum class Channel : u8 { direct, scatter, gather };
inline constexpr size_t channel_count = 3;

/// A ring as one of its ends sees it: from `peer` as a source, and to `peer` as a sink.
struct RingId {
  int peer = 0;
  Channel channel{};

  auto operator<=>(const RingId&) const = default;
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

/// At most one source and one sink are buffers.
struct Stage {
  u64 bytes = 0;
  std::vector<Port> sources;  ///< In the order of the reduction.
  std::vector<Port> sinks;
  u32 divisor = 1;
  size_t operation = 0;  ///< Its position in the group.

  [[nodiscard]] u64 steps(u64 chunk_bytes) const { return ceil_div(bytes, chunk_bytes); }
};

/// Stages of different operations that share a ring must name the same lane.
struct LaneId {
  enum class Role : u8 { put, take, combine };

  Role role{};
  RingId ring;

  auto operator<=>(const LaneId&) const = default;
};

struct Plan {
  std::map<LaneId, std::vector<Stage>> lanes;

  /// Drops a stage of no bytes, unless it is a whole message: its ends must still be compared.
  void add(LaneId lane, Stage stage) {
    const bool is_message =
        lane.role != LaneId::Role::combine && lane.ring.channel == Channel::direct;
    if (stage.bytes > 0 || is_message) lanes[lane].push_back(std::move(stage));
  }
};

}  // namespace venturi
