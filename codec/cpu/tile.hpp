// One tile to and from its payload, on the CPU.
#pragma once

#include "codec/dispatch.hpp"

namespace venturi::codec::cpu {

/// Writes a payload, and returns its entry without the offset.
TileEntry encode_tile(Team& team, LastChoice& last_choice, const Work& work, const u8* tile,
                      u32 bytes, u8* payload);

/// Returns where the bytes of a tile whose entry passed check_entry() are: in the payload, in the
/// team's scratch or at `destination`. Throws if it is corrupt.
const u8* decode_tile(Team& team, const TileEntry& entry, const u8* payload, u32 bytes,
                      u8* destination);

/// Returns a tile's raw bytes: where they already are, or wherever decode_tile() leaves them.
const u8* read_tile(Team& team, const Operand& operand, const Work& work, u64 index,
                    u8* destination);

}  // namespace venturi::codec::cpu
