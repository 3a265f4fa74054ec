// The schemes that work on the team's scratch, behind real calls. Inlined, they would take
// registers from the float scheme's code around them.
//
// A barrier must come before each call, and each ends in one.
#pragma once

#include "codec/dispatch.hpp"
#include "codec/stages/ladder.hpp"

namespace venturi::codec::gpu {

/// A team as it passes through a call, in registers.
struct TeamHandle {
  u32 scratch_address;
  u32 thread;

  __device__ explicit TeamHandle(const Team& team)
      : scratch_address(shared_address(&team.scratch)), thread(team.thread) {}

  __device__ Team team(u32 barrier) const {
    __builtin_assume(thread < team_threads);
    return {shared_at<TeamScratch>(scratch_address), thread, barrier};
  }
};

struct Draft {
  Scheme scheme = Scheme::raw;
  ElementType type = ElementType::u8;
  u32 payload_bytes = no_fit;
};

// The barrier is an argument of its own, so that it stays a constant in a kernel with one team a
// block. Otherwise each block would reserve 16 barriers, and fewer would fit an SM.

/// Chooses a scheme for the scratch's tile. Unless that is raw or floats, it makes the payload.
inline __device__ __noinline__ Draft choose_and_encode(TeamHandle handle, u32 barrier,
                                                       SchemeSet candidates, ElementType type,
                                                       u32 bytes) {
  Team team = handle.team(barrier);
  Choice choice = choose_scheme(team, candidates, type, bytes);
  const u32 payload_bytes = encode_choice(team, choice, bytes);
  choice.reconsider(payload_bytes);
  return {choice.scheme, choice.offer.type, payload_bytes};
}

inline __device__ __noinline__ Fault decode_in_scratch(TeamHandle handle, u32 barrier,
                                                       TileEntry entry, u32 bytes) {
  Team team = handle.team(barrier);
  return decode_entry(team, entry, bytes);
}

inline __device__ __noinline__ Fault read_ladder(TeamHandle handle, u32 barrier, u32 start,
                                                 u32 end) {
  Team team = handle.team(barrier);
  const Fault fault =
      LadderReader(team, as<FloatHeader>(team.scratch.payload), start, end).read_symbols();
  team.sync();
  return fault;
}

}  // namespace venturi::codec::gpu
