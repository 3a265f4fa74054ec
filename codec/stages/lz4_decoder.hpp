// Decodes an LZ4 block from the scratch's payload into its tile, with a whole team.
//
// All threads find the sequences and copy their literals. Matches depend on each other, so they are
// listed, and one warp then copies them in order.
#pragma once

#include "codec/stages/lz4_block.hpp"

namespace venturi::codec::lz4 {

class Decoder {
 public:
  /// The block lies from byte `start` to byte `end` of the payload.
  VENTURI_TEAM Decoder(Team& team, u32 start, u32 end)
      : team_(team), start_(start), end_(end), stretch_(ceil_div(end - start, team_threads)) {}

  /// Returns whether the block is valid, and has exactly `bytes`. Overwrites the payload.
  VENTURI_TEAM bool decode(u32 bytes) {
    if (end_ == start_) return false;
    clear_histogram(team_);
    Each<u32> entries, outputs, broken;
    settle(team_, start_, start_, stretch_, entries, [&](u32 t, u32 entry) {
      outputs[t] = 0;
      const u32 exit = walk(t, entry, [&](const Sequence& sequence) {
        outputs[t] += sequence.literals + sequence.match;
        return true;
      });
      broken[t] = exit == 0 ? 1 : 0;
      return exit;
    });
    if (team_.scan(outputs) != bytes) return false;
    for (const u32 t : team_.threads()) {
      const u32 exit = walk(t, entries[t], [&](const Sequence& sequence) {
        return place(sequence, outputs[t], bytes);
      });
      if (exit == 0) broken[t] = 1;
    }
    if (team_.bitwise_or(broken) != 0) return false;
    const u32 matches = list_matches();
    team_.sync();
    if (team_.in_first_warp()) copy_matches(matches);
    return true;
  }

 private:
  struct Sequence {
    u32 first_literal;
    u32 literals;
    u32 match;  ///< 0 in the last one.
  };

  /// A listed match is its length, above its distance and its position. This length means that it
  /// is longer, or repeats its own bytes.
  static constexpr u32 unusual = 0;

  /// Returns more than a tile for a length that is not valid.
  VENTURI_TEAM u32 read_length(u32 length, u32& at) const {
    if (length < long_length) return length;
    VENTURI_ROLLED
    while (at < end_ && length <= tile_bytes) {
      const u32 more = team_.scratch.payload[at++];
      length += more;
      if (more < 255) return length;
    }
    return tile_bytes + 1;
  }

  /// Visits the sequences that start in a stretch. Returns where the next one starts, or 0 if one
  /// is broken or `visit` refuses it.
  template <class Visitor>
  VENTURI_TEAM u32 walk(u32 thread, u32 at, Visitor visit) const {
    const u32 stop = least(start_ + (thread + 1) * stretch_, end_);
    VENTURI_ROLLED
    while (at < stop) {
      const u32 token = team_.scratch.payload[at++];
      const u32 literals = read_length(token >> 4, at);
      Sequence sequence{at, literals, 0};
      at += literals;
      if (at != end_) {
        at += 2;
        sequence.match = read_length(token & long_length, at) + min_match;
        if (at >= end_ || sequence.match > tile_bytes) return 0;
      }
      if (!visit(sequence)) return 0;
    }
    return at;
  }

  /// Copies the literals. Leaves the match's distance and length in its own first four bytes, and
  /// marks its position in the histogram.
  VENTURI_TEAM bool place(const Sequence& sequence, u32& position, u32 bytes) {
    const u8* const literals = team_.scratch.payload + sequence.first_literal;
    copy_bytes(team_.scratch.tile + position, literals, sequence.literals);
    position += sequence.literals;
    if (sequence.match == 0) return true;
    const u8 low = literals[sequence.literals];
    const u8 high = literals[sequence.literals + 1];
    const u32 distance = low | u32{high} << 8;
    if (distance == 0 || distance > position || position + matchless_end > bytes ||
        position + sequence.match + last_literals > bytes) {
      return false;
    }
    u8* const note = team_.scratch.tile + position;
    note[0] = low;
    note[1] = high;
    note[2] = static_cast<u8>(sequence.match);
    note[3] = static_cast<u8>(sequence.match >> 8);
    atomic_or(reinterpret_cast<u8*>(team_.scratch.histogram + position / 32), 1U << position % 32);
    position += sequence.match;
    return true;
  }

  /// Lists the marked matches in the payload, and returns their number.
  VENTURI_TEAM u32 list_matches() {
    Each<u64> marks;
    Each<u32> before;
    for (const u32 t : team_.threads()) {
      marks[t] = read<u64>(reinterpret_cast<const u8*>(team_.scratch.histogram + 2 * t));
      before[t] = count_ones(marks[t]);
    }
    const u32 matches = team_.scan(before);
    for (const u32 t : team_.threads()) {
      u8* out = team_.scratch.payload + sizeof(u32) * before[t];
      VENTURI_ROLLED
      for (u64 left = marks[t]; left != 0; left &= left - 1, out += sizeof(u32)) {
        const u32 position = t * share_bytes + trailing_zeros(left);
        const u32 note = four_bytes(team_, position);
        const u32 distance = note & 0xFFFF;
        const u32 length = note >> 16 <= least(distance, +warp_threads) ? note >> 16 : unusual;
        write(out, length << 26 | distance << 13 | position);
      }
    }
    return matches;
  }

  VENTURI_TEAM void copy_matches(u32 matches) {
    u8* const tile = team_.scratch.tile;
    auto next = read<u32>(team_.scratch.payload);
    VENTURI_ROLLED
    for (u32 index = 1; index <= matches; ++index) {
      const u32 position = next & 0x1FFF;
      const u32 distance = next >> 13 & 0x1FFF;
      const u32 length = next >> 26;
      next = read<u32>(team_.scratch.payload + sizeof(u32) * index);
      for (const u32 lane : team_.first_warp()) {
        if (lane < length) tile[position + lane] = tile[position - distance + lane];
      }
      if (length == unusual) copy_unusual(tile + position, distance);
      team_.sync_warp();
    }
  }

  VENTURI_TEAM void copy_unusual(u8* to, u32 distance) {
    const u32 length = to[2] | u32{to[3]} << 8;
    team_.sync_warp();
    const u8* const from = to - distance;
    for (const u32 lane : team_.first_warp()) {
      for (u32 i = lane; i < length; i += warp_threads) to[i] = from[i % distance];
    }
  }

  Team& team_;
  u32 start_;
  u32 end_;
  u32 stretch_;
};

}  // namespace venturi::codec::lz4
