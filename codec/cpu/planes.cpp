#include "codec/cpu/planes.hpp"

#include <array>
#include <bit>

#include "codec/bit_fields.hpp"
#include "codec/cpu/vectors.hpp"
#include "codec/float_layout.hpp"

namespace venturi::codec::cpu {
namespace {

/// Eight values make `width` whole bytes, which are moved as one word through a padded copy.
constexpr u32 group = 8;
using PaddedPlane = std::array<u8, tile_bytes + sizeof(u64)>;

// The rests of e4m3 are worth loops that vectorise.

void pack_nibbles(const u8* __restrict column, size_t bytes, u8* __restrict plane) {
  for (size_t i = 0; i < bytes; ++i)
    plane[i] = static_cast<u8>(column[2 * i] | column[2 * i + 1] << 4);
}

void unpack_nibbles(const u8* __restrict plane, size_t bytes, u8* __restrict column) {
  for (size_t i = 0; i < bytes; ++i)
    store(column + 2 * i, static_cast<u16>((plane[i] | plane[i] << 4) & 0x0F0F));
}

}  // namespace

u32 needed_width(const u8* column, u32 count) {
  return vectorised([&] {
    u8 any = 0;
    for (u32 i = 0; i < count; ++i) any |= column[i];
    return static_cast<u32>(std::bit_width(any));
  });
}

void pack_plane(u8* column, u32 count, u32 width, u8* plane) {
  if (width == 0) return;
  std::memset(column + count, 0, column_slack);
  if (width == 8) {
    std::memcpy(plane, column, plane_bytes(count, width));
    return;
  }
  if (width == 4) return vectorised([&] { pack_nibbles(column, plane_bytes(count, 4), plane); });
  PaddedPlane packed;
  for (size_t g = 0; g * width < plane_bytes(count, width); ++g) {
    const u64 low = squeeze_quad(load<u32>(column + g * group), width);
    const u64 high = squeeze_quad(load<u32>(column + g * group + 4), width);
    store(packed.data() + g * width, low | high << (4 * width));
  }
  std::memcpy(plane, packed.data(), plane_bytes(count, width));
}

void unpack_plane(const u8* plane, u32 count, u32 width, u8* column) {
  if (width == 0) {
    std::memset(column, 0, count);
  } else if (width == 8) {
    std::memcpy(column, plane, count);
  } else if (width == 4) {
    vectorised([&] { unpack_nibbles(plane, plane_bytes(count, 4), column); });
  } else {
    PaddedPlane packed;
    std::memcpy(packed.data(), plane, plane_bytes(count, width));
    store(packed.data() + plane_bytes(count, width), u64{0});
    for (size_t g = 0; g * group < count; ++g) {
      const auto bits = load<u64>(packed.data() + g * width);
      store(column + g * group, spread_quad(static_cast<u32>(bits), width));
      store(column + g * group + 4, spread_quad(static_cast<u32>(bits >> (4 * width)), width));
    }
  }
}

}  // namespace venturi::codec::cpu
