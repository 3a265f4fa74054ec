// Chooses the bins for a tile of integers, and works out its size in them. A few outliers can
// decide that for 16 bits, so no sample would do there.
#pragma once

#include "codec/bins.hpp"
#include "codec/float_fields.hpp"
#include "codec/float_layout.hpp"
#include "codec/stages/bit_stream.hpp"

namespace venturi::codec {

/// `for_pairs(thread, visit)` passes a thread's words of the tile to `visit`. Ends in a barrier.
template <class ForPairs>
VENTURI_TEAM Bins choose_bins(Team& team, ElementType type, ForPairs for_pairs) {
  Each<u32> inverse_least, most, sum;
  for (const u32 t : team.threads()) {
    u32 least_key = ~0U;
    most[t] = sum[t] = 0;
    for_pairs(t, [&](u32 pair) {
      const u32 keys = pair ^ Bins::sign_of(type);
      least_key = least(least_key, least(keys & 0xFFFF, keys >> 16));
      most[t] = greatest(most[t], greatest(keys & 0xFFFF, keys >> 16));
      sum[t] += (keys & 0xFFFF) + (keys >> 16);
    });
    inverse_least[t] = ~least_key;
  }
  const u32 least_key = ~team.maximum(inverse_least);
  const u32 greatest_key = team.maximum(most);
  return Bins::of_keys(type, least_key, greatest_key, team.sum(sum));
}

/// For the scratch's tile, which is whole. It leaves aside that zeros may be dropped.
VENTURI_TEAM u32 binned_bytes(Team& team, ElementType type) {
  const auto for_pairs = [&](u32 thread, auto visit) {
    VENTURI_ROLLED
    for (u32 offset = 4 * thread; offset < tile_bytes; offset += 4 * team_threads) {
      visit(read<u32>(team.scratch.tile + offset));
    }
  };
  u32* const histogram = team.scratch.histogram;
  clear_histogram(team);
  const Bins bins = choose_bins(team, type, for_pairs);
  if (!bins.is_valid()) return no_fit;
  for (const u32 t : team.threads()) {
    for_pairs(t, [&](u32 pair) {
      atomic_add(histogram + (bins.to_floats(pair) >> 7 & 0xFF), 1);
      atomic_add(histogram + (bins.to_floats(pair) >> 23), 1);
    });
  }
  team.sync();
  Each<u32> listed, unary_bits[RankCode::count];
  for (const u32 t : team.threads()) {
    RankTally tally;
    listed[t] = 0;
    VENTURI_ROLLED
    for (u32 bin = t; bin < symbol_values; bin += team_threads) {
      if (histogram[bin] == 0) continue;
      u32 rank = 0;
      for (u32 other = 0; other < symbol_values; ++other) {
        rank += frequency_key(other, histogram[other]) > frequency_key(bin, histogram[bin]) ? 1 : 0;
      }
      tally.add(rank, histogram[bin]);
      ++listed[t];
    }
    for (u32 i = 0; i < RankCode::count; ++i) unary_bits[i][t] = tally.unary_bits[i];
  }
  RankTally tally;
  for (u32 i = 0; i < RankCode::count; ++i) tally.unary_bits[i] = team.sum(unary_bits[i]);
  return u32{sizeof(FloatHeader)} + plane_bytes(Bins::count, bins.shift) +
         tally.choose(Bins::count, team.sum(listed)).bytes;
}

/// How far the `count` bytes in the words that `for_words(thread, visit)` visits lie from their
/// middle, in all: as signed numbers from 0, or as unsigned ones from their mean.
template <class ForWords>
VENTURI_TEAM u32 spread_of_bytes(Team& team, u32 count, ForWords for_words) {
  const auto distance = [&](u32 flipped, u32 middle) {
    Each<u32> sums;
    for (const u32 t : team.threads()) {
      sums[t] = 0;
      for_words(
          t, [&](u32 word) { sums[t] += byte_distances(word ^ flipped, each_byte<u32>(middle)); });
    }
    return team.sum(sums);
  };
  const u32 mean = (distance(0, 0) + count / 2) / count;
  return least(distance(each_byte<u32>(0x80), 0x80), distance(0, mean));
}

/// The mask of a ByteHead for a whole tile, by the first word of every four. Bins that are about as
/// wide as the mean distance suit the rank codes, and are nearly flat inside.
template <class ForWords>
VENTURI_TEAM u32 choose_byte_mask(Team& team, ForWords for_words) {
  constexpr u32 count = tile_bytes / 4;
  const u32 distance = spread_of_bytes(team, count, for_words) / count;
  return each_byte<u32>(low_bits<u32>(least(bit_length(distance / 2), +ByteHead::rest_bits)));
}

}  // namespace venturi::codec
