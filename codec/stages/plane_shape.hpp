// The widths and the shift of a float tile's planes.
#pragma once

#include "codec/float_layout.hpp"
#include "codec/team.hpp"

namespace venturi::codec {

/// `any` has the union of each plane's values, a byte a plane.
template <class Fields, class Word>
VENTURI_TEAM FloatHeader shape_for(u32 kept, Word any) {
  const u32 dead = any == 0 ? 0 : trailing_zeros(any);
  u32 widths = 0;
  VENTURI_UNROLLED
  for (u32 plane = 0; plane < Fields::planes; ++plane)
    widths |= bit_length(static_cast<u32>(any >> (8 * plane)) & 0xFF) << (4 * plane);
  return {.kept = static_cast<u16>(kept),
          .shift = static_cast<u8>(dead % 8),
          .widths = widths - (dead % 8 << (dead / 8 * 4))};
}

}  // namespace venturi::codec
