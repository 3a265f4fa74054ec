// The eighth of a tile from which schemes estimate their payloads.
//
// Each thread looks at 8 bytes of its share. All schemes look at the same ones, so that what the
// sample has by chance favours none. Estimates are integers, so the CPU and the GPU choose alike.
#pragma once

#include "codec/team.hpp"

namespace venturi::codec {

inline constexpr u32 sample_bytes = 8;
/// Estimates count in sixteenths of a bit.
inline constexpr u32 one_bit = 16;

/// It varies, so as not to keep step with rows, and leaves 24 bytes of the share before it.
VENTURI_TEAM u32 sample_offset(u32 thread) {
  return thread * share_bytes + (3 + thread % 5) * sample_bytes;
}

VENTURI_TEAM bool has_sample(u32 thread, u32 bytes) {
  return sample_offset(thread) + sample_bytes <= bytes;
}

/// The threads that have a sample in a tile of `bytes`.
VENTURI_TEAM u32 sample_count(u32 bytes) {
  const u32 whole = bytes / share_bytes;
  return whole + (has_sample(whole, bytes) ? 1 : 0);
}

/// The bytes of a tile whose samples, of which it must have one, cost `cost` together.
VENTURI_TEAM u32 extrapolated(u32 cost, u32 bytes) {
  constexpr u32 per_byte = 8 * one_bit;
  if (bytes == tile_bytes) return cost * (share_bytes / sample_bytes) / per_byte;
  return cost / per_byte * bytes / (sample_count(bytes) * sample_bytes);
}

/// `count` × log2(`count`), in sixteenths, for a count up to a tile's bytes.
VENTURI_TEAM u32 times_log(u32 count) {
  const u32 whole = bit_length(count | 1) - 1;
  const u32 fraction = (count << 8 >> whole) & 0xFF;
  const u32 log = (whole << 8) + fraction + fraction * (256 - fraction) / 745;
  return count * log / (256 / one_bit);
}

/// About log2(`value`) in sixteenths, read off a float's bits.
VENTURI_TEAM u32 rough_log(u32 value) {
  return (same_bits<u32>(static_cast<float>(value)) >> 19) - 127 * one_bit;
}

struct Entropy {
  u32 symbols;
  u32 cost;  ///< Of them all.
};

/// The entropy of the bytes that `for_sample(thread, count)` passes to `count`.
template <class ForSample>
VENTURI_TEAM Entropy sample_entropy(Team& team, u32 bytes, ForSample for_sample) {
  u32* const histogram = team.scratch.histogram;
  clear_histogram(team);
  team.sync();
  for (const u32 t : team.threads()) {
    if (has_sample(t, bytes)) for_sample(t, [&](u32 symbol) { atomic_add(histogram + symbol, 1); });
  }
  team.sync();
  constexpr u32 count_bits = 11;
  // A sample's entropy falls short of its source's by about this much for each symbol in it.
  constexpr u32 bias = one_bit * 3 / 4;
  Each<u32> parts;
  for (const u32 t : team.threads()) {
    const u32 even = histogram[2 * t];
    const u32 odd = histogram[2 * t + 1];
    const u32 unseen = (even == 0 ? 1 : 0) + (odd == 0 ? 1 : 0);
    parts[t] = (times_log(even) + times_log(odd) + unseen * bias) << count_bits | (even + odd);
  }
  const u32 total = team.sum(parts);
  const u32 symbols = total & low_bits<u32>(count_bits);
  const u32 ceiling = times_log(symbols) + histogram_bins * bias;
  return {symbols, ceiling - least(total >> count_bits, ceiling)};
}

}  // namespace venturi::codec
