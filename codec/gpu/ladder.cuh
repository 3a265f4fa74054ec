// The ladder code on the GPU. It works in place on the scratch's symbols, a level at a time. In
// each *pass* over a level, each thread has a *run* of neighbouring symbols, counted in quads.
#pragma once

#include "codec/float_fields.hpp"
#include "codec/gpu/tile.cuh"

namespace venturi::codec::gpu {

template <u32 Quads>
struct Run {
  static constexpr u32 symbols = 4 * Quads;
  static constexpr u32 pass_symbols = team_threads * symbols;
  static constexpr u32 words = ceil_div(symbols, codes_per_word);
  static constexpr u32 quads_per_word = Quads / words;

  u32 quad[words][quads_per_word];
  u32 codes[words];

  __device__ void load_symbols(const u8* from) {
    if constexpr (Quads == 1) {
      quad[0][0] = as<u32>(from);
    } else {
#pragma unroll
      for (u32 w = 0; w < words; ++w) {
        const uint4 v = as<uint4>(from + w * codes_per_word);
        quad[w][0] = v.x, quad[w][1] = v.y, quad[w][2] = v.z, quad[w][3] = v.w;
      }
    }
  }

  __device__ void store_symbols(u8* to) const {
    if constexpr (Quads == 1) {
      as<u32>(to) = quad[0][0];
    } else {
#pragma unroll
      for (u32 w = 0; w < words; ++w) {
        as<uint4>(to + w * codes_per_word) = {quad[w][0], quad[w][1], quad[w][2], quad[w][3]};
      }
    }
  }

  /// Like the two below, when `valid` symbols are left from the run's first on, at least one.
  __device__ void trim_codes(u32 valid) {
#pragma unroll
    for (u32 w = 0; w < words; ++w) {
      codes[w] = lowest_bits(codes[w], 2 * (max(valid, w * codes_per_word) - w * codes_per_word));
    }
  }

  __device__ void load_codes(const u8* from, u32 valid) {
#pragma unroll
    for (u32 w = 0; w < words; ++w) codes[w] = Quads == 1 ? *from : as<u32>(from + 4 * w);
    trim_codes(valid);
  }

  __device__ void store_codes(u8* to, u32 valid) const {
    if constexpr (Quads == 1) {
      *to = static_cast<u8>(codes[0]);
    } else {
#pragma unroll
      for (u32 w = 0; w < words; ++w) {
        if (w == 0 || w * codes_per_word < valid) as<u32>(to + 4 * w) = codes[w];
      }
    }
  }

  /// The lower bit of each code that escapes.
  __device__ u32 escape_bits(u32 w) const { return codes[w] & (codes[w] >> 1) & 0x55555555; }

  __device__ u32 escapes() const {
    u32 bits = 0;
#pragma unroll
    for (u32 w = 0; w < words; ++w) bits += escape_bits(w) << w;
    return __popc(bits);
  }
};

/// Calls `visit` with the shortest run that covers `count` symbols in one pass, or the longest. A
/// level takes as long as its busiest thread.
template <class Visitor>
__device__ __forceinline__ auto with_run(u32 count, Visitor visit) {
  if (count <= Run<1>::pass_symbols) return visit(Run<1>{});
  if (count <= Run<4>::pass_symbols) return visit(Run<4>{});
  return visit(Run<8>{});
}

/// The codes of a word's symbols. `named` holds each of the level's in all four bytes of a word.
template <u32 Quads>
__device__ __forceinline__ u32 code_word(const u32 (&symbols)[Quads], const u32* named) {
  constexpr u32 tops = 0x80808080;
  u32 byte_of_codes[4] = {};
#pragma unroll
  for (u32 q = 0; q < Quads; ++q) {
    u32 differs[symbols_per_level];  // In each byte's top bit.
#pragma unroll
    for (u32 code = 0; code < symbols_per_level; ++code) {
      const u32 difference = symbols[q] ^ named[code];
      differs[code] = ((difference & ~tops) + ~tops) | difference;
    }
    // The weights put the lower and the upper bit of the four codes in place, 7 bits too high.
    const u32 lower = __dp4a(differs[0] & differs[2] & tops, 0x40100401U, 0U);
    byte_of_codes[q] = __dp4a(differs[0] & differs[1] & tops, 0x80200802U, lower);
  }
  return (byte_of_codes[0] + (byte_of_codes[1] << 8)) >> 7 |
         (byte_of_codes[2] + (byte_of_codes[3] << 8)) << 9;
}

/// Codes the pass from symbol `start` of `count`, and gathers the symbols that escape at `escaped`,
/// which may be the symbols. Returns how many did.
template <class AnyRun>
__device__ __forceinline__ u32 write_pass(Team& team, AnyRun run, const u32* named, u32 start,
                                          u32 count, u8* codes, u8* escaped) {
  const u32 first = start + team.thread * run.symbols;
  if (first < count) {
    run.load_symbols(team.scratch.tile + first);
#pragma unroll
    for (u32 w = 0; w < run.words; ++w) run.codes[w] = code_word(run.quad[w], named);
    run.trim_codes(count - first);
    run.store_codes(codes + first / 4, count - first);
  }
  // Past this barrier the pass's symbols are read, and no escape lands beyond them.
  const auto prefix = team.scan_counts(run.escapes());
  if (first < count) {
    SharedAppender next(escaped + prefix.before);
#pragma unroll
    for (u32 i = 0; i < run.symbols; ++i) {
      const u32 w = i / codes_per_word;
      const u32 position = i % codes_per_word;
      const u32 symbol = run.quad[w][position / 4] >> (position % 4 * 8);
      if ((run.escape_bits(w) & (1U << (2 * position))) != 0) next.put(symbol);
    }
  }
  return prefix.total;
}

__device__ __forceinline__ void write_level(Team& team, const u8* level_symbols, u32 count,
                                            u8* codes, u8* escaped) {
  u32 named[symbols_per_level];
#pragma unroll
  for (u32 code = 0; code < symbols_per_level; ++code) {
    named[code] = each_byte<u32>(level_symbols[code]);
  }
  with_run(count, [&](auto run) {
    u32 start = 0;
#pragma unroll 1
    do {
      escaped += write_pass(team, run, named, start, count, codes, escaped);
      start += run.pass_symbols;
    } while (run.words > 1 && start < count);
  });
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

/// Turns a word of codes into its symbols. `named` holds the level's symbols in its low bytes, and
/// the next escape is at bit `position` of `escaped`.
template <u32 Quads>
__device__ __forceinline__ void expand_word(u32 codes, u32 named, const u8* escaped, u32& position,
                                            u32 (&symbols)[Quads]) {
#pragma unroll
  for (u32 first = 0; first < Quads; first += 2) {
    u32 nibbles = __byte_perm(codes, 0, first == 0 ? 0x4140 : 0x4342);  // A code in each.
    nibbles = (nibbles | nibbles << 4) & 0x0F0F0F0F;
    nibbles = (nibbles | nibbles << 2) & 0x33333333;
    // One byte permutation decodes four symbols: selectors 0 to 2 pick from `named`, and the k-th
    // escape adds k to its code 3, to pick the k-th of the next four escaped bytes.
    const u32 escapes = nibbles & (nibbles >> 1) & 0x11111111;
    const u32 running[2] = {escapes * 0x1111, (escapes & 0xFFFF0000) * 0x1111};
    const u32 selectors = nibbles + (__byte_perm(running[0], running[1], 0x7610) & (escapes * 7));
#pragma unroll
    for (u32 q = 0; q < min(Quads, 2U); ++q) {
      symbols[first + q] = permute(named, bits_at(escaped, position), selectors >> (16 * q));
      position += (running[q] >> (9 + 16 * q)) & 0x38;
    }
  }
}

/// Decodes the pass from symbol `start` of a level, whose escapes are the last of the `remaining`
/// at `escaped`. Returns whether there were enough.
template <class AnyRun>
__device__ __forceinline__ bool read_pass(Team& team, AnyRun run, const LevelView& level, u32 start,
                                          const u8* escaped, u32& remaining) {
  const u32 named = level.symbols[0] | level.symbols[1] << 8 | level.symbols[2] << 16;
  const u32 first = start + team.thread * run.symbols;
  const bool active = first < level.count;
  if (active) run.load_codes(level.codes + first / 4, level.count - first);
  const auto prefix = team.scan_counts(run.escapes());
  if (prefix.total > remaining || remaining - prefix.total > start) return false;
  remaining -= prefix.total;
  if (active) {
    u32 position = 8 * (remaining + prefix.before);
#pragma unroll
    for (u32 w = 0; w < run.words; ++w) {
      expand_word(run.codes[w], named, escaped, position, run.quad[w]);
    }
  }
  team.sync();
  if (active) run.store_symbols(team.scratch.tile + first);
  return true;
}

/// Decodes a level into the scratch's symbols. `escaped` may be those symbols: the passes go from
/// the last to the first, so none overwrites an escaped symbol that is still to be read.
__device__ __forceinline__ Fault read_level(Team& team, const LevelView& level, const u8* escaped) {
  u32 remaining = level.escapes;
  return with_run(level.count, [&](auto run) {
#pragma unroll 1
    for (u32 pass = run.words > 1 ? ceil_div(level.count, run.pass_symbols) : 1; pass-- > 0;) {
      if (!read_pass(team, run, level, pass * run.pass_symbols, escaped, remaining)) {
        return Fault::bad_escape_count;
      }
    }
    return Fault::none;
  });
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
