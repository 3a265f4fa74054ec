// Whole tiles of 16-bit elements that the float scheme turns into bf16 first: integers, by their
// bins, and f16 that was bf16 once. The header's widths tell of it, above that of the one plane.
#pragma once

#include "codec/bins.hpp"

namespace venturi::codec {

/// f16 whose three lowest bits are zero, but in subnormals. Those bits become the top of the
/// exponent, where they cost nothing as long as they are rare. The methods take two elements in a
/// word, and lose nothing of any.
struct ShortHalves {
  static constexpr u32 mark = 1 << 8;

  static VENTURI_SHARED u32 to_floats(u32 pair) {
    return (pair & signs) | (pair >> 3 & upper_bits) | (pair & dead_bits) << 12;
  }

  static VENTURI_SHARED u32 from_floats(u32 pair) {
    return (pair & signs) | (pair & upper_bits) << 3 | (pair >> 12 & dead_bits);
  }

  /// A thread's, by the union of the words of its first vector. It leaves the low half of a word
  /// free. Among a few plain f16, one in eight looks short by chance, which cannot outvote the
  /// rest.
  static VENTURI_SHARED u32 vote(u32 any) {
    return (any & dead_bits) != 0 ? 0 - one_vote : (any & ~signs) != 0 ? 2 * one_vote : 0;
  }

  static VENTURI_SHARED bool wins(u32 votes) { return static_cast<int>(votes) >= int{one_vote}; }

 private:
  static constexpr u32 one_vote = 1 << 16;
  static constexpr u32 signs = 0x80008000;
  static constexpr u32 upper_bits = 0x0FFF0FFF;
  static constexpr u32 dead_bits = 0x00070007;
};

/// Of a recoded tile's widths, those that are left to its plane.
inline constexpr u32 recoded_width_bits = 0xFF;

VENTURI_SHARED constexpr bool is_recoded(ElementType type, u32 widths) {
  return is_binned(type) || (type == ElementType::f16 && (widths & ShortHalves::mark) != 0);
}

VENTURI_SHARED bool is_valid_recoding(ElementType type, u32 widths, u32 bytes) {
  return bytes == tile_bytes &&
         (is_binned(type) ? Bins::in_widths(widths).is_valid()
                          : (widths & ~recoded_width_bits) == ShortHalves::mark);
}

}  // namespace venturi::codec
