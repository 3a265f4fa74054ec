// Chooses a prefix code for some bytes, and encodes them.
#pragma once

#include "codec/stages/prefix_code.hpp"

namespace venturi::codec::prefix_code {

/// The shortest length at which `occurrences` × 2^length reaches `scale`.
VENTURI_TEAM u32 length_for(u32 occurrences, u32 scale) {
  if (occurrences == 0) return 0;
  const u32 gap = bit_length(scale) - least(bit_length(occurrences), bit_length(scale));
  return least(greatest(gap + (occurrences << gap < scale ? 1 : 0), 1U), +max_length);
}

/// Huffman's algorithm is serial. This one bisects for the least scale whose lengths fit the slots,
/// and spends what is left on the most frequent symbols that can use it.
VENTURI_TEAM void choose_lengths(Team& team, u32 count, Each<Symbols>& symbols) {
  constexpr u32 bisections = 7;
  constexpr u32 gifts = 6;
  const u32* const histogram = team.scratch.histogram;
  const auto slots_at = [&](u32 scale) {
    Each<u32> taken;
    for (const u32 t : team.threads()) {
      VENTURI_UNROLLED
      for (u32 i = 0; i < 2; ++i) symbols[t].length[i] = length_for(histogram[2 * t + i], scale);
      taken[t] = slots_of(symbols[t].length[0]) + slots_of(symbols[t].length[1]);
    }
    return team.sum(taken);
  };
  u32 low = count / 2;
  u32 high = 2 * count;  // It always fits.
  VENTURI_ROLLED
  for (u32 step = 0; step < bisections; ++step) {
    const u32 middle = (low + high + 1) / 2;
    (slots_at(middle) <= slots ? high : low) = middle;
  }
  u32 spare = slots - slots_at(high);
  VENTURI_ROLLED
  for (u32 step = 0; step < gifts && spare > 0; ++step) {
    Each<u32> bids;  // The occurrences, above the length and the symbol.
    for (const u32 t : team.threads()) {
      bids[t] = 0;
      VENTURI_UNROLLED
      for (u32 i = 0; i < 2; ++i) {
        const u32 length = symbols[t].length[i];
        if (length < 2 || slots_of(length) > spare) continue;
        bids[t] = greatest(bids[t], histogram[2 * t + i] << 12 | length << 8 | (2 * t + i));
      }
    }
    const u32 winner = team.maximum(bids);
    if (winner == 0) break;
    spare -= slots_of(winner >> 8 & 15);
    for (const u32 t : team.threads()) {
      VENTURI_UNROLLED
      for (u32 i = 0; i < 2; ++i) symbols[t].length[i] -= (winner & 0xFF) == 2 * t + i ? 1 : 0;
    }
  }
}

/// Calls `visit` with each of the first `valid` bytes of a share.
template <class Visitor>
VENTURI_TEAM void for_bytes(const Share<u8>& share, u32 valid, Visitor visit) {
  VENTURI_UNROLLED
  for (u32 i = 0; i < share_bytes; ++i) {
    if (i < valid) visit(share.get(i));
  }
}

/// Leaves in the histogram each symbol's code, above 16 bits with its length.
VENTURI_TEAM void make_code(Team& team, const Each<Share<u8>>& shares, u32 count,
                            Each<Symbols>& symbols) {
  u32* const histogram = team.scratch.histogram;
  clear_histogram(team);
  team.sync();
  for (const u32 t : team.threads()) {
    for_bytes(shares[t], items_of(t, share_bytes, count),
              [&](u32 byte) { atomic_add(histogram + byte, 1); });
    symbols[t] = {};
  }
  clear_payload(team);
  team.sync();
  choose_lengths(team, count, symbols);
  assign_slots(team, symbols);
  for (const u32 t : team.threads()) {
    VENTURI_UNROLLED
    for (u32 i = 0; i < 2; ++i)
      histogram[2 * t + i] = code_at(symbols[t].first_slot[i]) << 16 | symbols[t].length[i];
  }
  team.sync();
}

VENTURI_TEAM void put_stream(Team& team, const Share<u8>& share, u32 valid, u32 position) {
  BitWriter writer(team, position);
  VENTURI_UNROLLED
  for (u32 i = 0; i < share_bytes; i += 2) {
    const u32 first = i < valid ? team.scratch.histogram[share.get(i)] : 0;
    const u32 second = i + 1 < valid ? team.scratch.histogram[share.get(i + 1)] : 0;
    writer.put(first >> 16 | second >> 16 << (first & 31), (first + second) & 31);
  }
  writer.finish();
}

/// Codes `count` bytes, at least one, of the scratch's tile or payload into its payload. Returns
/// the bit at which that ends, or no_fit if it would be beyond `limit`.
VENTURI_TEAM u32 encode(Team& team, const u8* source, u32 count, u32 limit) {
  Each<Share<u8>> shares;
  for (const u32 t : team.threads()) shares[t].load(source, t);
  Each<Symbols> symbols;
  make_code(team, shares, count, symbols);

  const u32 streams = ceil_div(count, share_bytes);
  Each<u32> presence, sizes, inverse_sizes, coded_before, bits_before;
  for (const u32 t : team.threads()) {
    presence[t] = least(symbols[t].length[0], 1U) | least(symbols[t].length[1], 1U) << 1;
    u32 sum = 0;
    for_bytes(shares[t], items_of(t, share_bytes, count),
              [&](u32 byte) { sum += team.scratch.histogram[byte]; });
    bits_before[t] = sizes[t] = sum & 0xFFFF;
    inverse_sizes[t] = t < streams ? ~sizes[t] : 0;
  }
  const u32 shortest = ~team.maximum(inverse_sizes);
  const u32 size_bits = bit_length(team.maximum(sizes) - shortest);
  const u32 sizes_at = lengths_at + length_bits * count_coded(team, presence, coded_before);
  const u32 streams_at = sizes_at + streams * size_bits;
  const u32 end = streams_at + team.scan(bits_before);
  if (end > limit) return no_fit;
  for (const u32 t : team.threads()) {
    const u32* const length = symbols[t].length;
    if (t == 0) put_bits(team, 0, count | shortest << 16 | size_bits << 28);
    put_bits(team, presence_at + 2 * t, presence[t]);
    put_bits(team, lengths_at + length_bits * coded_before[t],
             length[0] | length[1] << (length[0] != 0 ? length_bits : 0));
    if (t >= streams) continue;
    put_bits(team, sizes_at + t * size_bits, sizes[t] - shortest);
    put_stream(team, shares[t], items_of(t, share_bytes, count), streams_at + bits_before[t]);
  }
  return end;
}

}  // namespace venturi::codec::prefix_code
