// Moves values of `width` bits between a byte each and back-to-back packing, inside one word.
#pragma once

#include "base/portable.hpp"

namespace venturi::codec::gpu {

/// Packs the four bytes of `bytes`, each below 2^width, into the low 4 * width bits.
__device__ __forceinline__ u32 squeeze_quad(u32 bytes, u32 width) {
  const u32 pairs = (bytes & 0x00FF00FF) | (bytes & 0xFF00FF00) >> (8 - width);
  return (pairs & 0xFFFF) | (pairs >> 16) << (2 * width);
}

/// The inverse of squeeze_quad(). Bits above the four values are ignored.
__device__ __forceinline__ u32 spread_quad(u32 bits, u32 width) {
  const u32 pairs = (bits & 0xFFFF) | (bits >> (2 * width)) << 16;
  const u32 mask = ((1U << width) - 1) * 0x00010001;
  return (pairs & mask) | ((pairs >> width) & mask) << 8;
}

}  // namespace venturi::codec::gpu
