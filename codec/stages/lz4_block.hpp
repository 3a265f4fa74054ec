// What a team's encoder and decoder of LZ4 blocks share.
//
// A block is a chain of *sequences*: a token, literal bytes, and a *match* that repeats earlier
// bytes. Where a sequence starts depends on all before it. So each thread walks its own stretch
// from a guess, and the guesses are corrected until they agree. Walks from different starts soon
// fall into step, so that takes a few rounds, and at worst one for each thread.
#pragma once

#include "codec/stages/bit_stream.hpp"

namespace venturi::codec::lz4 {

inline constexpr u32 min_match = 4;
/// A length of this much goes on after the token, in bytes of up to 255.
inline constexpr u32 long_length = 15;
/// The format ends a block with so many literals, and starts no match in its last so many bytes.
inline constexpr u32 last_literals = 5;
inline constexpr u32 matchless_end = 12;

/// Finds where a chain from `origin` enters each thread's stretch. Stretches are `stretch` long
/// from `first` on. `walk(thread, entry)` returns where the chain leaves, or 0 if it breaks, and is
/// last called with the true entry. That is beyond the stretch if the chain jumps over it.
/// Returns where the chain leaves the last stretch.
template <class Walk>
VENTURI_TEAM u32 settle(Team& team, u32 origin, u32 first, u32 stretch, Each<u32>& entries,
                        Walk walk) {
  Each<u32> exits, changed;
  for (const u32 t : team.threads()) {
    entries[t] = greatest(origin, first + t * stretch);
    changed[t] = 1;
  }
  for (;;) {
    Each<u32> furthest;
    for (const u32 t : team.threads()) {
      if (changed[t] != 0) {
        const u32 exit = walk(t, entries[t]);
        exits[t] = entries[t] < first + (t + 1) * stretch ? exit : 0;
      }
      furthest[t] = exits[t];
    }
    const u32 end = team.scan_max(furthest);
    for (const u32 t : team.threads()) {
      const u32 entry = greatest(greatest(origin, furthest[t]), first + t * stretch);
      changed[t] = entry ^ entries[t];
      entries[t] = entry;
    }
    if (team.bitwise_or(changed) == 0) return greatest(origin, end);
  }
}

/// The four bytes at any offset of the scratch's tile.
VENTURI_TEAM u32 four_bytes(const Team& team, u32 offset) {
  return bits_at(team.scratch.tile, 8 * offset);
}

/// How many bytes of the tile from `position` on, up to `most`, are as those from `source` on.
VENTURI_TEAM u32 common_length(const Team& team, u32 source, u32 position, u32 most) {
  u32 length = 0;
  VENTURI_ROLLED
  for (; length < most; length += 4) {
    const u32 difference = four_bytes(team, source + length) ^ four_bytes(team, position + length);
    if (difference == 0) continue;
    length += trailing_zeros(difference) / 8;
    break;
  }
  return least(length, most);
}

/// The place of four bytes in a table of words that fills the scratch's payload.
VENTURI_TEAM u8* table_entry(const Team& team, u32 bytes) {
  static_assert(tile_bytes == sizeof(u32) << 11);
  return team.scratch.payload + sizeof(u32) * (bytes * 2654435761U >> (32 - 11));
}

/// One thread's copy. Loads go four at a time, so that they overlap.
VENTURI_TEAM void copy_bytes(u8* to, const u8* from, u32 count) {
  VENTURI_ROLLED
  for (u32 done = 0; done < count; done += 4) {
    u8 bytes[4];
    VENTURI_UNROLLED
    for (u32 i = 0; i < 4; ++i) bytes[i] = done + i < count ? from[done + i] : 0;
    VENTURI_UNROLLED
    for (u32 i = 0; i < 4; ++i) {
      if (done + i < count) to[done + i] = bytes[i];
    }
  }
}

}  // namespace venturi::codec::lz4
