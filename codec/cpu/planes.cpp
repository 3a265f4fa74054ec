#include "codec/cpu/planes.hpp"

#include <array>

#include "codec/cpu/vectors.hpp"
#include "codec/float_layout.hpp"

namespace venturi::codec::cpu {
namespace {

/// Eight values make `width` whole bytes, which are moved as one word through a padded copy.
constexpr u32 group = 8;
using PaddedPlane = std::array<u8, tile_bytes + sizeof(u64)>;

constexpr u64 each_pair = 0x0001000100010001;
constexpr u64 each_quad = 0x0000000100000001;

/// Packs the bytes of a group, each below 2^width, into its low bits.
u64 squeeze_group(u64 word, u32 width) {
  word = (word & 0xFF * each_pair) | (word & 0xFF00 * each_pair) >> (8 - width);
  word = (word & 0xFFFF * each_quad) | (word & 0xFFFF0000 * each_quad) >> (16 - 2 * width);
  return (word & 0xFFFFFFFF) | word >> 32 << (4 * width);
}

u64 spread_group(u64 word, u32 width) {
  const auto part = [&word](u32 bits, u64 each, u32 distance) {
    const u64 mask = ((u64{1} << bits) - 1) * each;
    word = (word & mask) | (word >> bits & mask) << distance;
  };
  part(4 * width, 1, 32);
  part(2 * width, each_quad, 16);
  part(width, each_pair, 8);
  return word;
}

// The rests of e4m3 are worth loops that vectorise.

void pack_nibbles(const u8* __restrict column, size_t bytes, u8* __restrict plane) {
  for (size_t i = 0; i < bytes; ++i)
    plane[i] = static_cast<u8>(column[2 * i] | column[2 * i + 1] << 4);
}

void unpack_nibbles(const u8* __restrict plane, size_t bytes, u8* __restrict column) {
  for (size_t i = 0; i < bytes; ++i)
    store(column + 2 * i, static_cast<u16>((plane[i] | plane[i] << 4) & 0x0F0F));
}

template <class Change>
void change_words(u8* column, size_t count, Change change) {
  for (size_t i = 0; i < count; i += group) store(column + i, change(load<u64>(column + i)));
}

template <class Change>
void for_words(u8* column, size_t count, Change change) {
  vectorised([&] { change_words(column, count, change); });
}

}  // namespace

u8 union_of(const u8* column, u32 count) {
  return vectorised([&] {
    u8 any = 0;
    for (u32 i = 0; i < count; ++i) any |= column[i];
    return any;
  });
}

void pack_plane(u8* column, u32 count, u32 width, u32 shift, u8* plane) {
  if (width == 0) return;
  std::memset(column + count, 0, column_slack);
  if (width == 8) {
    std::memcpy(plane, column, plane_bytes(count, width));
    return;
  }
  if (shift != 0) for_words(column, count, [shift](u64 word) { return word >> shift; });
  if (width == 4) return vectorised([&] { pack_nibbles(column, plane_bytes(count, 4), plane); });
  const size_t groups = ceil_div(plane_bytes(count, width), width);
  for_words(column, groups * group, [width](u64 word) { return squeeze_group(word, width); });
  PaddedPlane packed;
  for (size_t g = 0; g < groups; ++g)
    store(packed.data() + g * width, load<u64>(column + g * group));
  std::memcpy(plane, packed.data(), plane_bytes(count, width));
}

void unpack_plane(const u8* plane, u32 count, u32 width, u32 shift, u8* column) {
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
    for (size_t g = 0; g * group < count; ++g)
      store(column + g * group, load<u64>(packed.data() + g * width));
    for_words(column, count, [width](u64 word) { return spread_group(word, width); });
  }
  if (width != 0 && shift != 0)
    for_words(column, count, [shift](u64 word) { return word << shift; });
}

}  // namespace venturi::codec::cpu
