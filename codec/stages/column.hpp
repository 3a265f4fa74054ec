// A *column* codes integers in a cascade of stages. docs/format.md specifies it.
//
// 1. Delta: the values are replaced by their differences, `order` times. That gives the
// *residuals*.
//    The first `order` of them, the *seeds*, are stored whole.
// 2. Runs: a map may drop the residuals that are zero, and so the repeats of a value or of a step.
//    The others are *kept*. A map of the threads' shares may in turn drop that map's empty parts.
// 3. Frame of reference: a kept residual is `base` plus a signed *offset* times 2^`shift`.
// 4. Bit packing: an offset takes the first of up to three widths that holds it. One flag says
//    that the first does not, and another then says so of the second.
#pragma once

#include "codec/stages/bit_stream.hpp"

namespace venturi::codec {

inline constexpr u32 max_order = 3;

enum class Runs : u32 { none, map, map_of_shares };

struct ColumnHeader {
  static constexpr u32 bits = 32;

  u32 order;
  Runs runs;
  u32 shift;
  u32 widths[3];  ///< Rising. The last one is repeated if there are fewer.

  [[nodiscard]] VENTURI_TEAM u32 packed() const {
    return order | static_cast<u32>(runs) << 2 | shift << 4 | widths[0] << 11 | widths[1] << 18 |
           widths[2] << 25;
  }

  static VENTURI_TEAM ColumnHeader unpack(u32 word) {
    return {word & 3,
            static_cast<Runs>(word >> 2 & 3),
            word >> 4 & 127,
            {word >> 11 & 127, word >> 18 & 127, word >> 25}};
  }

  /// Whether offsets have a flag for being wider than `widths[index]`.
  [[nodiscard]] VENTURI_TEAM bool has_flags(u32 index) const {
    return widths[index] != widths[index + 1];
  }

  /// The width of the next offset, whose flags it takes.
  template <class Mask>
  VENTURI_TEAM u32 next_width(Mask& wider, Mask& widest) const {
    u32 width = widths[0];
    if ((wider & 1) != 0) {
      width = (widest & 1) != 0 ? widths[2] : widths[1];
      widest >>= 1;
    }
    wider >>= 1;
    return width;
  }

  /// The bits of `kept` offsets, of which `wider` exceed the first width and `widest` the second.
  [[nodiscard]] VENTURI_TEAM u32 offset_bits(u32 kept, u32 wider, u32 widest) const {
    return (kept - wider) * widths[0] + (wider - widest) * widths[1] + widest * widths[2];
  }
};

/// The arithmetic of a column of Words, which wraps around.
template <class Word>
struct ColumnOf {
  using Value = Wide<Word>;
  using Signed = std::make_signed_t<Value>;
  /// A bit for each element of a share.
  using Mask = std::conditional_t<sizeof(Word) == 1, u64, u32>;

  static constexpr u32 bits = 8 * sizeof(Word);
  static constexpr u32 per_share = Share<Word>::size;

  static VENTURI_TEAM Signed signed_of(Value value) {
    return static_cast<std::make_signed_t<Word>>(value);  // NOLINT(bugprone-signed-char-misuse)
  }

  /// The fewest bits that hold a signed number. Zero needs none.
  static VENTURI_TEAM u32 width_of(Signed number) {
    return bit_length(static_cast<Value>(number) << 1 ^
                      static_cast<Value>(number >> (8 * sizeof(Value) - 1)));
  }

  /// The elements of a share that exist, and are no seeds.
  static VENTURI_TEAM Mask residuals_of(u32 thread, u32 count, u32 order) {
    return low_bits<Mask>(items_of(thread, per_share, count)) &
           ~low_bits<Mask>(thread == 0 ? order : 0);
  }
};

/// Calls `visit` with a zero of the unsigned type of `bytes`.
template <class Visitor>
VENTURI_TEAM auto with_word(u32 bytes, Visitor visit) {
  switch (bytes) {
    case 1: return visit(u8{});
    case 2: return visit(u16{});
    case 4: return visit(u32{});
    default: return visit(u64{});
  }
}

}  // namespace venturi::codec
