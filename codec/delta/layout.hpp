// The payload of a delta tile, which docs/format.md specifies: which elements differ from the
// base's, and by how much. This is team code.
//
// Places are in an Elias-Fano code, and amounts in an exp-Golomb code, which suits the long tail of
// the steps that small weights make. Each is split into parts whose bits can be found by counting
// ones, so that threads write and read them side by side.
#pragma once

#include "codec/stages/bit_stream.hpp"

namespace venturi::codec {

/// Offsets are in bits.
struct DeltaLayout {
  static constexpr u32 changes_bits = 14;
  static constexpr u32 marks = changes_bits + 6;

  u32 elements = 0;
  u32 changes = 0;      ///< From 1 to `elements`.
  u32 place_bits = 0;   ///< So many low bits of each place are written as they are,
  u32 amount_bits = 0;  ///< and so many of each amount.
  u32 lows = 0;
  u32 stops = 0;

  DeltaLayout() = default;

  VENTURI_TEAM DeltaLayout(u32 tile_elements, u32 changed, u32 low_amount_bits)
      : elements(tile_elements), changes(changed), amount_bits(low_amount_bits), lows(marks) {
    if (4 * changes <= elements) {
      // The bits of `elements / changes` after its first, without a division.
      place_bits = bit_length(elements) - bit_length(changes);
      if (changes << place_bits > elements) --place_bits;
      lows += changes + ((elements - 1) >> place_bits);
    } else if (has_marks()) {
      lows += elements;
    }
    stops = lows_of(changes);
  }

  [[nodiscard]] VENTURI_TEAM bool has_marks() const { return changes < elements; }

  [[nodiscard]] VENTURI_TEAM u32 lows_of(u32 change) const {
    return lows + change * (place_bits + amount_bits);
  }

  [[nodiscard]] VENTURI_TEAM u32 mark_of(u32 change, u32 place) const {
    return marks + (place_bits == 0 ? place : change + (place >> place_bits));
  }

  /// Without its low bits.
  [[nodiscard]] VENTURI_TEAM u32 place_of(u32 change, u32 mark) const {
    return place_bits == 0 ? mark - marks : (mark - marks - change) << place_bits;
  }

  /// The stops and the digits halve what is left of the payload.
  [[nodiscard]] VENTURI_TEAM u32 digits(u32 payload_bytes) const {
    return stops + (8 * payload_bytes - stops) / 2;
  }
};

/// Of two elements that differ: 0, 1, 2, 3 and so on for a step of -1, 1, -2, 2.
template <class Word>
VENTURI_TEAM Wide<Word> amount_between(Word base, Word value) {
  const auto step = static_cast<Word>(value - base);
  const Wide<Word> sign = step >> (8 * sizeof(Word) - 1);
  return static_cast<Word>(((Wide<Word>{step} << 1) ^ (0 - sign)) - 1);
}

template <class Word>
VENTURI_TEAM Word moved_by(Word base, Wide<Word> amount) {
  return static_cast<Word>(base + ((amount / 2 + amount % 2) ^ (amount % 2 - 1)));
}

}  // namespace venturi::codec
