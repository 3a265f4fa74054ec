// Codes the scratch's symbols by their ranks on the GPU.
//
// Planning turns each bin of their histogram into an *entry*: the symbol's fixed part in the top
// bits, and the length of its unary part in the lowest. One funnel shift then appends either.
#pragma once

#include "codec/gpu/tile.cuh"

namespace venturi::codec::gpu {

/// Lists the frequency keys of the symbols that occur, and returns how many there are. It stops
/// once there are too many.
__device__ __forceinline__ u32 list_keys(const Team& team) {
  u32 listed = 0;
#pragma unroll
  for (u32 first = 0; first < symbol_values; first += warp_threads) {
    const u32 bin = team.scratch.histogram[first + team.lane()];
    const u32 used = __ballot_sync(all_lanes, bin != 0);
    if (used == 0) continue;
    const u32 place = listed + __popc(lowest_bits(used, team.lane()));
    if (bin != 0 && place < RankCode::most_ranks) {
      team.scratch.keys[place] = frequency_key(first + team.lane(), bin);
    }
    listed += __popc(used);
  }
  return listed;
}

/// Fills up the last unit with a symbol that does not occur, and whose entry so codes nothing.
__device__ __forceinline__ void pad_symbols(const Team& team, u32 count) {
  u32 unused = 0;
#pragma unroll
  for (u32 first = 0; first < symbol_values; first += warp_threads) {
    if (team.scratch.histogram[first + team.lane()] == 0) unused = first + team.lane();
  }
  team.scratch.tile[count + team.lane()] = static_cast<u8>(warp_max(unused));
}

/// Called by one warp. Chooses the code that is to start at `code`, and writes its table. The
/// scratch's histogram counts `padding` more zeros than the `count` symbols have.
__device__ __forceinline__ SymbolPlan plan_symbols(const Team& team, u32 count, u32 padding,
                                                   u8* code) {
  u32* const histogram = team.scratch.histogram;
  const auto* const keys = static_cast<const u32*>(__builtin_assume_aligned(team.scratch.keys, 16));
  if (team.lane() == 0 && padding != 0) histogram[0] -= padding;
  as<uint4>(reinterpret_cast<u8*>(team.scratch.keys + 4 * team.lane())) = {};
  Team::sync_warp();
  const u32 listed = list_keys(team);
  if (listed > RankCode::most_ranks) return {count, 0, SymbolCode::ladder};
  const bool is_ragged = count % unit_symbols != 0;
  Team::sync_warp();

  RankTally tally;
#pragma unroll 1
  for (u32 own = team.lane(); own < listed; own += warp_threads) {
    const u32 key = keys[own];
    u32 rank = 0;
#pragma unroll 1
    for (u32 other = 0; other < listed; other += 16) {
#pragma unroll
      for (u32 i = 0; i < 16; ++i) rank += (key - keys[other + i]) >> 31;
    }
    tally.add(rank, key >> 8);
    histogram[key & 0xFF] = rank + 1;
  }
#pragma unroll
  for (u32& bits : tally.unary_bits) bits = warp_sum(bits);
  const SymbolPlan plan = tally.choose(count, listed);
  if (plan.code == SymbolCode::ladder) return plan;
  if (is_ragged) {
    Team::sync_warp();
    pad_symbols(team, count);
    Team::sync_warp();
  }

  const RankCode chosen{plan.code};
#pragma unroll 1
  for (u32 own = team.lane(); own < listed; own += warp_threads) {
    const u32 symbol = keys[own] & 0xFF;
    const u32 rank = histogram[symbol] - 1;
    code[chosen.fixed_bytes(count) + rank] = static_cast<u8>(symbol);
    histogram[symbol] =
        __funnelshift_r(0, chosen.fixed_part(rank), chosen.fixed_bits()) | chosen.unary_bits(rank);
  }
  return plan;
}

/// The unary parts of a unit.
struct UnaryParts {
  u64 bits = 0;
  u32 length = 0;
  bool is_whole = true;  ///< If not, a half was longer than a word, and `bits` are wrong.
};

/// Stores the fixed parts of the unit from symbol `first` on.
__device__ __forceinline__ UnaryParts code_unit(const Team& team, u32 first, u32 fixed_bits,
                                                u8* units) {
  const Vector symbols = Vector::from(as<uint4>(team.scratch.tile + first));
  u32 fixed = 0;
  u32 unary[2] = {};
  u32 lengths[2] = {};
#pragma unroll
  for (u32 slot = unit_symbols; slot-- > 0;) {
    const u32 half = slot % 2;
    const u32 index = 8 * half + slot / 2;
    const u32 entry = bin_of_byte(team.scratch.histogram, symbols.word[index / 4], index % 4);
    fixed = __funnelshift_l(entry, fixed, fixed_bits);
    unary[half] = __funnelshift_l(1U << 31, unary[half], entry);
    lengths[half] += entry;
  }
  if (fixed_bits == 2) as<u32>(units + first / 4) = fixed;
  if (fixed_bits == 1) as<u16>(units + first / 8) = static_cast<u16>(fixed);
  const u32 low = lengths[0] & 0xFF;
  const u32 high = lengths[1] & 0xFF;
  return {unary[0] | u64{unary[1]} << low % 64, low + high, max(low, high) <= 32};
}

/// Sets those from bit `position` of the scratch's payload on, which are zeros so far.
__device__ __forceinline__ void put_unary_parts(const Team& team, const UnaryParts& parts,
                                                u32 first, u32 position) {
  u32* const words = &as<u32>(team.scratch.payload);
  if (parts.is_whole) {
    const auto low = static_cast<u32>(parts.bits);
    const auto high = static_cast<u32>(parts.bits >> 32);
    u32* const word = words + position / 32;
    set_bits(word, __funnelshift_l(0, low, position));
    set_bits(word + 1, __funnelshift_l(low, high, position));
    set_bits(word + 2, __funnelshift_l(high, 0, position));
    return;
  }
#pragma unroll 4
  for (u32 i = 0; i < unit_symbols; ++i) {
    const u32 length = team.scratch.histogram[team.scratch.tile[first + i]] & 0xFF;
    position += length;
    set_bits(words + (position - 1) / 32, min(length, 1U) << (position - 1) % 32);
  }
}

/// Writes what plan_symbols() left to do, over zeros from `start` in the scratch's payload. Ends in
/// a barrier.
__device__ __forceinline__ void write_symbols(Team& team, const SymbolPlan& plan, u32 count,
                                              u32 start) {
  u8* const code = team.scratch.payload + start;
  if (plan.code == SymbolCode::ladder) {
#pragma unroll 1
    for (u32 i = team.thread; i < count; i += team_threads) code[i] = team.scratch.tile[i];
    return team.sync();
  }
  const RankCode chosen{plan.code};
  u32 position = 8 * (start + chosen.fixed_bytes(count) + plan.listed);
#pragma unroll 1
  for (u32 rows = 0; rows < count; rows += 2 * row_symbols) {
    const u32 first = rows + team.thread * unit_symbols;
    UnaryParts parts[2];
#pragma unroll
    for (u32 r = 0; r < 2; ++r) {
      if (first + r * row_symbols >= count) break;
      parts[r] = code_unit(team, first + r * row_symbols, chosen.fixed_bits(), code);
    }
    const RowStarts starts = team.scan_rows(parts[0].length, parts[1].length, position);
#pragma unroll
    for (u32 r = 0; r < 2; ++r) {
      if (parts[r].length != 0)
        put_unary_parts(team, parts[r], first + r * row_symbols, starts.of[r]);
    }
  }
  team.sync();
}

}  // namespace venturi::codec::gpu
