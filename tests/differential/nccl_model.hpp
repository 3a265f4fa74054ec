// Which scripts NCCL completes. The model may refuse one that NCCL completes, never the reverse.
//
// - The calls of a group on one communicator are one *kernel*. It starts after the earlier work of
//   all its streams and of its communicator, and their later work waits for it.
// - Kernels of a group that share a stream are launched in either order.
// - A kernel runs its collectives first, and then rounds, each with the next message to and from
//   every peer.
// - A collective or a message needs all its ranks at once, unless NCCL buffers it.
//
// All connections are taken to exist. Scripts that complete still do one after the other.
#pragma once

#include "tests/differential/nccl_program.hpp"

namespace venturi::differential {

/// What one rank can send another before that receives anything.
struct Capacity {
  std::array<size_t, 4> messages{};  ///< Of up to 16 KiB, 128 KiB, 1 MiB and 4 MiB.
  size_t bytes = 0;
  size_t broadcast_bytes = 0;

  /// How many fit, if none is longer than `longest_bytes`.
  [[nodiscard]] size_t room_for(Pattern pattern, size_t longest_bytes) const;

  static Capacity of_sockets(int ranks);
  static Capacity within_host();
};

struct Rules {
  Capacity capacity;
  bool has_streams = true;    ///< Without them, as on the mock, a call or a group blocks.
  bool has_replies = true;    ///< Without, a group starts once its receives' sends are called.
  bool fuses_groups = false;  ///< Unlike in NCCL, all kernels of a group start and end together.
};

/// Whether the ranks' calls match as NCCL requires, and all complete.
bool completes(const Program& program, const Script& script, const Rules& rules);

}  // namespace venturi::differential
