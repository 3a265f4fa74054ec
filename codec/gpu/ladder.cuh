// The ladder code on the GPU. It works in place on the scratch's symbols, a level at a time, with
// 16 symbols and one word of codes for each thread in each *pass* over a level.
#pragma once

#include "codec/float_fields.hpp"
#include "codec/gpu/tile.cuh"

namespace venturi::codec::gpu {

inline constexpr u32 pass_symbols = team_threads * codes_per_word;

/// Turns the scratch's histogram into its plan. Called by one warp. The histogram counts `padding`
/// more zeros than the `count` symbols have.
__device__ __forceinline__ void choose_ladder(const Team& team, u32 count, u32 padding) {
  constexpr u32 per_lane = symbol_values / warp_threads;
  u32 keys[per_lane];  // This lane's, from the greatest down.
#pragma unroll
  for (u32 i = 0; i < per_lane; ++i) {
    const u32 symbol = i * warp_threads + team.lane();
    keys[i] = frequency_key(symbol, team.scratch.histogram[symbol] - (symbol == 0 ? padding : 0));
#pragma unroll
    for (u32 j = i; j > 0; --j) {
      const u32 lower = min(keys[j - 1], keys[j]);
      keys[j - 1] = max(keys[j - 1], keys[j]);
      keys[j] = lower;
    }
  }
  const auto next_key = [&] {
    const u32 best = warp_max(keys[0]);
    const bool mine = keys[0] == best;
#pragma unroll
    for (u32 i = 0; i < per_lane; ++i) {
      if (mine) keys[i] = i + 1 < per_lane ? keys[i + 1] : 0;
    }
    return best;
  };
  plan_ladder(count, next_key, team.lane() == 0, team.scratch.plan);
}

/// The codes that belong to symbols, when `valid` symbols are left from the word's first on.
__device__ __forceinline__ u32 valid_codes(u32 codes, u32 valid) {
  return codes & __funnelshift_lc(~0U, 0, 2 * valid);
}

/// The lower bit of each code that escapes.
__device__ __forceinline__ u32 escape_bits(u32 codes) { return codes & (codes >> 1) & 0x55555555; }

/// Whether any thread of this warp has symbols in the pass that starts at symbol `start`.
__device__ __forceinline__ bool warp_has_symbols(const Team& team, u32 start, u32 count) {
  return start + team.warp() * warp_threads * codes_per_word < count;
}

/// The codes of 16 symbols. `named` holds each of the level's symbols in all four bytes of a word.
__device__ __forceinline__ u32 code_word(const Vector& symbols, const u32* named) {
  constexpr u32 tops = 0x80808080;
  u32 byte_of_codes[4];
#pragma unroll
  for (u32 q = 0; q < 4; ++q) {
    u32 differs[symbols_per_level];  // In each byte's top bit.
#pragma unroll
    for (u32 code = 0; code < symbols_per_level; ++code) {
      const u32 difference = symbols.word[q] ^ named[code];
      differs[code] = ((difference & ~tops) + ~tops) | difference;
    }
    // The weights put the lower and the upper bit of the four codes in place, 7 bits too high.
    const u32 lower = __dp4a(differs[0] & differs[2] & tops, 0x40100401U, 0U);
    byte_of_codes[q] = __dp4a(differs[0] & differs[1] & tops, 0x80200802U, lower);
  }
  return (byte_of_codes[0] + (byte_of_codes[1] << 8)) >> 7 |
         (byte_of_codes[2] + (byte_of_codes[3] << 8)) << 9;
}

/// Codes `count` symbols, and gathers those that escape at `escaped`, which may be the symbols.
__device__ __forceinline__ void write_level(Team& team, const u8* level_symbols, u32 count,
                                            u8* codes, u8* escaped) {
  u32 named[symbols_per_level];
#pragma unroll
  for (u32 code = 0; code < symbols_per_level; ++code) {
    named[code] = each_byte<u32>(level_symbols[code]);
  }
  for (u32 start = 0; start < count; start += pass_symbols) {
    const u32 first = start + team.thread * codes_per_word;
    Vector symbols{};
    u32 escapes = 0;
    if (first < count) {
      symbols = Vector::from(as<uint4>(team.scratch.tile + first));
      const u32 word = valid_codes(code_word(symbols, named), count - first);
      as<u32>(codes + first / 4) = word;
      escapes = escape_bits(word);
    }
    // Past this barrier the pass's symbols are read, and no escape lands beyond them.
    const auto prefix = team.scan<u32>(__popc(escapes), warp_has_symbols(team, start, count));
    if (escapes != 0) {
      u8* next = escaped + prefix.before;
#pragma unroll
      for (u32 i = 0; i < codes_per_word; ++i) {
        if (escapes & (1U << (2 * i))) *next++ = symbols.element<u8>(i);
      }
    }
    escaped += prefix.total;
  }
  team.sync();
}

/// Writes the ladder of the scratch's plan and symbols over zeros at `ladder`. Ends in a barrier.
__device__ __forceinline__ void write_ladder(Team& team, u32 count, u8* ladder) {
  const LadderPlan& plan = team.scratch.plan;
  const u32 levels = plan.levels;
  if (levels == 0) {
    for (u32 i = team.thread; i < count; i += team_threads) ladder[i] = team.scratch.tile[i];
    team.sync();
    return;
  }
  if (team.thread < levels) plan.write_level(team.thread, ladder);
  u8* codes = ladder + LadderTable<u8>{ladder, levels}.size();
#pragma unroll 1
  for (u32 level = 0; level < levels; ++level) {
    u8* const codes_end = codes + code_bytes(count);
    write_level(team, plan.symbols[level], count, codes,
                level + 1 < levels ? team.scratch.tile : codes_end);
    codes = codes_end;
    count = plan.escapes[level];
  }
}

/// The 16 symbols of a word of codes. `named` holds the level's symbols in its low bytes, and the
/// word's first escape is byte `position` of `escaped`.
__device__ __forceinline__ Vector expand_word(u32 codes, u32 named, const u8* escaped,
                                              u32 position) {
  Vector symbols;
  u32 bit_position = 8 * position;
#pragma unroll
  for (u32 half = 0; half < 2; ++half) {
    u32 nibbles = __byte_perm(codes, 0, half == 0 ? 0x4140 : 0x4342);  // A code in each.
    nibbles = (nibbles | nibbles << 4) & 0x0F0F0F0F;
    nibbles = (nibbles | nibbles << 2) & 0x33333333;
    const u32 both_escapes = nibbles & (nibbles >> 1) & 0x11111111;
#pragma unroll
    for (u32 q = 0; q < 2; ++q) {
      // One byte permutation decodes four symbols: selectors 0 to 2 pick from `named`, and the
      // k-th escape adds k to its code 3, to pick the k-th of the next four escaped bytes.
      const u32 escapes = q == 0 ? both_escapes & 0xFFFF : both_escapes >> 16;
      const u32 running = escapes * 0x1111;
      const u32 selectors = (nibbles >> (16 * q)) + (running & (escapes * 7));
      symbols.word[2 * half + q] = __byte_perm(named, bits_at(escaped, bit_position), selectors);
      bit_position += (running >> 9) & 0x38;
    }
  }
  return symbols;
}

/// Decodes a level into the scratch's symbols. `escaped` may be those symbols: the passes go from
/// the last to the first, so none overwrites an escaped symbol that is still to be read.
__device__ __forceinline__ Fault read_level(Team& team, const LevelView& level, const u8* escaped) {
  const u32 named = level.symbols[0] | level.symbols[1] << 8 | level.symbols[2] << 16;
  u32 remaining = level.escapes;
  for (u32 pass = ceil_div(level.count, pass_symbols); pass-- > 0;) {
    const u32 start = pass * pass_symbols;
    const u32 first = start + team.thread * codes_per_word;
    const bool active = first < level.count;
    u32 codes = 0;
    if (active) codes = valid_codes(as<u32>(level.codes + first / 4), level.count - first);
    const auto prefix =
        team.scan<u32>(__popc(escape_bits(codes)), warp_has_symbols(team, start, level.count));
    if (prefix.total > remaining || remaining - prefix.total > start) {
      return Fault::bad_escape_count;
    }
    remaining -= prefix.total;
    Vector symbols{};
    if (active) symbols = expand_word(codes, named, escaped, remaining + prefix.before);
    team.sync();
    if (active) as<uint4>(team.scratch.tile + first) = symbols.packed();
  }
  return Fault::none;
}

/// Decodes the ladder of the scratch's payload into its symbols. Ends in a barrier.
__device__ __forceinline__ Fault read_ladder(Team& team, const FloatLayout& layout) {
  const u8* codes_end = team.scratch.payload + layout.tail_offset;
  const u8* escaped = codes_end;
  if (layout.header.levels == 0) {
    for (u32 i = team.thread; i < layout.tail_count; i += team_threads) {
      team.scratch.tile[i] = escaped[i];
    }
  }
#pragma unroll 1
  for (u32 level = layout.header.levels; level-- > 0;) {
    const LevelView view = view_level(team.scratch.payload, layout, level, codes_end);
    const Fault fault = read_level(team, view, escaped);
    if (fault != Fault::none) return fault;
    codes_end = view.codes;
    escaped = team.scratch.tile;
  }
  team.sync();
  return Fault::none;
}

}  // namespace venturi::codec::gpu
