// The shape of nearly all float tiles, for which the GPU has straight code.
#pragma once

#include "codec/float_fields.hpp"
#include "codec/float_layout.hpp"

namespace venturi::codec::gpu {

/// The usual tile is whole and dense, and its planes are as wide as they can be.
struct UsualShape {
  u16 kept;
  u16 symbols_offset;
  u32 widths;

  /// No valid header has it, and its offset says so.
  static VENTURI_SHARED constexpr UsualShape none() { return {0, 0, ~0U}; }

  /// The rests of f64 are never that wide in the range of f32, and those of integers vary.
  template <class Fields>
  static constexpr bool exists_for = Fields::bytes < 8 && !Fields::is_integer;

  template <class Fields>
  static VENTURI_SHARED constexpr UsualShape of() {
    constexpr u32 count = tile_bytes / Fields::bytes;
    if (!exists_for<Fields>) return none();
    return {count,
            sizeof(FloatHeader) + count * (8 * Fields::low_bytes + Fields::Head::rest_bits) / 8,
            (0x88888888 & ((1U << 4 * Fields::low_bytes) - 1)) | Fields::Head::rest_bits
                                                                     << 4 * Fields::low_bytes};
  }

  [[nodiscard]] __device__ bool is_that_of(const FloatHeader& header) const {
    return header.kept == kept && header.widths == widths;
  }
};

/// Calls `visit(header, count)`, for the usual tile with constants, which makes straight code of
/// it.
template <class Fields, class Visitor>
__device__ __forceinline__ void with_shape(const FloatHeader& header, u32 count, Visitor visit) {
  constexpr UsualShape usual = UsualShape::of<Fields>();
  if (UsualShape::exists_for<Fields> && usual.is_that_of(header)) {
    visit(FloatHeader{.kept = usual.kept, .widths = usual.widths}, usual.kept);
  } else {
    visit(header, count);
  }
}

}  // namespace venturi::codec::gpu
