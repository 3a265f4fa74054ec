// How the float scheme takes 16-bit integers. Each falls in one of 256 equal *bins* from the least
// on, and becomes the bf16 whose exponent is its bin, and whose mantissa is its place in that.
#pragma once

#include "base/element_type.hpp"
#include "codec/frame.hpp"

namespace venturi::codec {

VENTURI_SHARED constexpr bool is_binned(ElementType type) {
  return type == ElementType::i16 || type == ElementType::u16;
}

/// The methods take two elements in a word. Only whole tiles are binned.
struct Bins {
  static constexpr u32 count = tile_bytes / sizeof(u16);
  static constexpr u32 most_shift = 7;

  u32 least;
  u32 shift;  ///< A bin is 2^shift wide.

  /// XOR with this gives *keys*, whose order as unsigned numbers is that of the elements.
  static VENTURI_SHARED u32 sign_of(ElementType type) {
    return type == ElementType::i16 ? 0x80008000 : 0;
  }

  /// About a dozen bins lie below the mean, which suits the rank codes.
  static VENTURI_SHARED Bins of_keys(ElementType type, u32 least, u32 greatest, u32 sum) {
    u32 shift = 0;
    while ((greatest - least) >> shift >= 256 || (sum / count - least) >> shift >= 16) ++shift;
    return {(least ^ sign_of(type)) & 0xFFFF, shift};
  }

  static VENTURI_SHARED Bins in_widths(u32 widths) { return {widths >> 16, widths >> 8 & 0xFF}; }
  [[nodiscard]] VENTURI_SHARED u32 as_widths() const { return least << 16 | shift << 8; }
  [[nodiscard]] VENTURI_SHARED bool is_valid() const { return shift <= most_shift; }

  /// No element may be beyond the bins.
  [[nodiscard]] VENTURI_SHARED u32 to_floats(u32 pair) const {
    const u32 offsets = ((pair | 0x80008000) - low_of_least()) & 0x7FFF7FFF;
    return (offsets & places()) | (offsets & ~places()) << (most_shift - shift);
  }

  [[nodiscard]] VENTURI_SHARED u32 from_floats(u32 pair) const {
    const u32 offsets = (pair & places()) | (pair & 0x7F807F80) >> (most_shift - shift);
    return (offsets + low_of_least()) ^ (least & 0x8000) * 0x10001;
  }

 private:
  [[nodiscard]] VENTURI_SHARED u32 places() const { return ((1U << shift) - 1) * 0x10001; }
  [[nodiscard]] VENTURI_SHARED u32 low_of_least() const { return (least & 0x7FFF) * 0x10001; }
};

}  // namespace venturi::codec
