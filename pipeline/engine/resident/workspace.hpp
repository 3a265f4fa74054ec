// The device memory of the resident kernel. It starts as zeros but for its budget and its
// endpoint, and one kernel uses it at a time.
#pragma once

#include "pipeline/engine/lane.hpp"

namespace venturi::engine {

inline constexpr u32 queue_entries = 128;
inline constexpr u32 max_lanes = 1088;
// For each neighbour, two lanes each for messages, their digests and blocks. Those for pieces, and
// the others, take more only within an innermost island.
static_assert(max_lanes >= 6 * max_neighbours + 3 * most_operands);
inline constexpr size_t max_program_bytes = 2 * mib;

struct alignas(128) QueueEntry {
  Step step;
  alignas(128) u64 posting;  ///< One more than the step's number, above its count of tiles.
  alignas(128) u64 finished_tiles;
  u64 frame_cursor;
};

/// The SMs that kernels may keep while they wait for a peer, apart from one each.
struct WaitingBudget {
  u64* taken;  ///< By all the process's kernels on this GPU.
  u64 sms;
};

struct Workspace {
  WaitingBudget budget;
  alignas(128) u64 next_ticket;
  alignas(128) u64 first_step;  ///< The number that the next kernel starts with.
  alignas(128) u64 lanes_done;
  alignas(128) u64 arrivals;
  u64 departures;
  QueueEntry entries[queue_entries];
  Lane lanes[max_lanes];
  /// For a program that is too long to be a kernel's argument.
  alignas(16) u64 program[max_program_bytes / sizeof(u64)];
  Endpoint endpoint;  ///< Its peers follow.

  static size_t bytes_for(const Geometry& geometry) {
    return sizeof(Workspace) + geometry.peers() * sizeof(Peer);
  }
};

}  // namespace venturi::engine
