// The widths and the shift of a float tile's planes.
#pragma once

#include "codec/float_layout.hpp"
#include "codec/team.hpp"

namespace venturi::codec {

/// Whether the lowest one of `any` is not the lowest bit of a byte.
template <class Word>
VENTURI_TEAM bool has_shift(Word any) {
  return (any & (0 - any) & static_cast<Word>(0xFEFEFEFEFEFEFEFE)) != 0;
}

/// `any` has the union of each plane's values, a byte a plane.
template <class Fields, class Word>
VENTURI_TEAM FloatHeader shape_for(u32 kept, Word any) {
  FloatHeader header{.kept = static_cast<u16>(kept)};
  VENTURI_UNROLLED
  for (u32 plane = 0; plane < Fields::planes; ++plane)
    header.widths |= bit_length(static_cast<u32>(any >> (8 * plane)) & 0xFF) << (4 * plane);
  if (has_shift(any)) [[unlikely]] {
    const u32 dead = trailing_zeros(any);
    header.shift = static_cast<u8>(dead % 8);
    header.widths -= dead % 8 << (dead / 8 * 4);
  }
  return header;
}

}  // namespace venturi::codec
