// A canonical prefix code for bytes, as Huffman's. docs/format.md specifies it.
//
// Each thread has two of the 256 symbols, and codes its share of the bytes as one *stream*. A code
// of length l owns 2^(11 - l) of the 2^11 *slots*.
#pragma once

#include "codec/stages/bit_stream.hpp"

namespace venturi::codec::prefix_code {

inline constexpr u32 max_length = 11;
inline constexpr u32 slots = 1 << max_length;

// Positions in the payload, in bits.
inline constexpr u32 presence_at = 32;
inline constexpr u32 lengths_at = presence_at + 256;
inline constexpr u32 length_bits = 4;

struct Symbols {
  u32 length[2];  ///< 0 for one that has no code.
  u32 first_slot[2];
};

VENTURI_TEAM u32 slots_of(u32 length) { return length == 0 ? 0 : slots >> length; }

/// The code of a symbol whose first slot this is, with the first bit lowest.
VENTURI_TEAM u32 code_at(u32 slot) { return reversed_bits(slot) >> (32 - max_length); }

/// Gives out slots by length, and then by symbol. Returns how many that takes.
VENTURI_TEAM u32 assign_slots(Team& team, Each<Symbols>& symbols) {
  constexpr u32 field_bits = 10;
  constexpr u32 fields = 6;  // So many lengths are counted in one scan.
  u32 taken = 0;
  VENTURI_ROLLED
  for (u32 shortest = 1; shortest <= max_length; shortest += fields) {
    const auto one = [&](u32 length) {
      return length - shortest < fields ? u64{1} << (field_bits * (length - shortest)) : 0;
    };
    const auto field = [](u64 counts, u32 index) {
      return static_cast<u32>(counts >> (field_bits * index)) & low_bits<u32>(field_bits);
    };
    Each<u64> before;
    for (const u32 t : team.threads())
      before[t] = one(symbols[t].length[0]) + one(symbols[t].length[1]);
    const u64 totals = team.scan(before);
    VENTURI_UNROLLED
    for (u32 index = 0; index < fields; ++index) {
      const u32 each = slots >> (shortest + index);
      for (const u32 t : team.threads()) {
        u32 next = taken + field(before[t], index) * each;
        VENTURI_UNROLLED
        for (u32 i = 0; i < 2; ++i) {
          if (symbols[t].length[i] != shortest + index) continue;
          symbols[t].first_slot[i] = next;
          next += each;
        }
      }
      taken += field(totals, index) * each;
    }
  }
  return taken;
}

/// How many of a thread's symbols have codes, as the threads before it and all have them.
VENTURI_TEAM u32 count_coded(Team& team, const Each<u32>& presence, Each<u32>& before) {
  for (const u32 t : team.threads()) before[t] = count_ones(presence[t]);
  return team.scan(before);
}

}  // namespace venturi::codec::prefix_code
