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
