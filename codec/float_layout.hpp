// The payload of a float tile: a header, a map of the non-zero elements if zeros are dropped, the
// planes, and the code of the symbols.
#pragma once

#include "codec/frame.hpp"
#include "codec/rank_code.hpp"

namespace venturi::codec {

struct FloatHeader {
  u16 kept;   ///< Elements that are coded. Fewer than the tile has means that zeros were dropped.
  u8 listed;  ///< The symbols in the code's table, or the levels of a ladder.
  SymbolCode code : 4;
  u8 shift : 4;  ///< The low bits that are zero, and dropped, in the lowest plane that has a width.
  u32 widths;    ///< Bits an element in each plane, 4 bits a plane.

  [[nodiscard]] VENTURI_SHARED u32 width(u32 plane) const { return (widths >> (4 * plane)) & 15; }

  /// A known one, and no shift.
  [[nodiscard]] VENTURI_SHARED bool has_plain_code() const {
    return static_cast<u8>(same_bits<u64>(*this) >> 24) <= static_cast<u8>(SymbolCode::rice2);
  }

  /// For a header that has no shift. Then the compiler knows.
  [[nodiscard]] VENTURI_SHARED FloatHeader unshifted() const {
    FloatHeader copy = *this;
    copy.shift = 0;
    return copy;
  }

  [[nodiscard]] VENTURI_SHARED u32 shift_of(u32 plane) const {
    return (widths & ((1U << (4 * plane)) - 1)) == 0 ? shift : 0;
  }
};

static_assert(sizeof(FloatHeader) == 8);

VENTURI_SHARED constexpr u32 plane_bytes(u32 count, u32 width) {
  return ceil_div(count * width, 64U) * 8;
}

/// Where plane `plane` starts. The symbols start where one more plane would.
VENTURI_SHARED u32 plane_offset(const FloatHeader& header, u32 count, u32 plane) {
  u32 offset = sizeof(FloatHeader) + (header.kept < count ? plane_bytes(count, 1) : 0);
  for (u32 before = 0; before != plane; ++before) {
    offset += plane_bytes(header.kept, header.width(before));
  }
  return offset;
}

/// Whether a map of one bit an element pays. A zero that stays costs its planes and a code; the
/// estimate takes half the planes as dead, since their widths are not known yet.
VENTURI_SHARED constexpr bool should_drop_zeros(u32 count, u32 nonzeros, u32 bytes_per_element) {
  return (count - nonzeros) * (4 * bytes_per_element + 4) > count;
}

/// Whether the header suits a tile of `bytes`. Each code checks its own sizes.
template <class Fields>
VENTURI_SHARED bool is_valid(const FloatHeader& header, u32 bytes) {
  bool valid = bytes % Fields::bytes == 0 && header.kept <= bytes / Fields::bytes &&
               header.code <= SymbolCode::rice2 && header.shift < 8 &&
               header.widths >> (4 * Fields::planes) == 0;
  for (u32 plane = 0; plane < Fields::planes; ++plane) {
    const u32 width = header.width(plane);
    valid = valid && width + (width != 0 ? header.shift_of(plane) : 0) <= Fields::max_width(plane);
  }
  return valid;
}

}  // namespace venturi::codec
