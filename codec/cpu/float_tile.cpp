#include "codec/cpu/float_tile.hpp"

#include <array>
#include <bit>

#include "codec/cpu/ladder.hpp"
#include "codec/cpu/planes.hpp"
#include "codec/cpu/vectors.hpp"
#include "codec/float_fields.hpp"
#include "codec/float_layout.hpp"

namespace venturi::codec::cpu {
namespace {

/// Each field of a tile's elements, as its own array of bytes.
template <class Fields>
struct Columns {
  alignas(64) u8 field[Fields::fields][tile_bytes / Fields::bytes + column_slack];

  void split(const u8* __restrict elements, u32 count) {
    for (size_t i = 0; i < count; ++i) {
      u8 values[Fields::fields];
      Fields::split(elements + i * Fields::bytes, values);
      for (u32 f = 0; f < Fields::fields; ++f) field[f][i] = values[f];
    }
  }

  void join(u8* __restrict elements, u32 count) const {
    for (size_t i = 0; i < count; ++i) {
      u8 values[Fields::fields];
      for (u32 f = 0; f < Fields::fields; ++f) values[f] = field[f][i];
      Fields::join(values, elements + i * Fields::bytes);
    }
  }
};

template <class Bits>
u32 count_nonzeros(const u8* tile, u32 count) {
  u16 nonzeros = 0;  // Narrow, so that a vector holds many.
  for (size_t i = 0; i < count; ++i) nonzeros += load<Bits>(tile + i * sizeof(Bits)) != 0 ? 1 : 0;
  return nonzeros;
}

/// Gathers the non-zero elements in `kept`, and sets `present` to 1 for them and 0 for the others.
template <class Bits>
void drop_zeros(const u8* tile, u32 count, u8* kept, u8* present) {
  for (size_t i = 0; i < count; ++i) {
    const auto element = load<Bits>(tile + i * sizeof(Bits));
    store(kept, element);
    present[i] = element != 0 ? 1 : 0;
    kept += present[i] * sizeof(Bits);
  }
}

template <class Bits>
Fault restore_zeros(const u8* kept, u32 kept_count, const u8* map, u8* tile, u32 count) {
  std::memset(tile, 0, count * sizeof(Bits));
  size_t taken = 0;
  for (size_t first = 0; first < count; first += 64) {
    auto present = load<u64>(map + first / 8);
    if (count - first < 64) present &= (u64{1} << (count - first)) - 1;
    for (; present != 0; present &= present - 1, ++taken) {
      if (taken == kept_count) return Fault::bad_zero_map;
      const size_t position = first + static_cast<size_t>(std::countr_zero(present));
      store(tile + position * sizeof(Bits), load<Bits>(kept + taken * sizeof(Bits)));
    }
  }
  return taken == kept_count ? Fault::none : Fault::bad_zero_map;
}

// A tile of zeros keeps no values, and GCC 13 takes its empty columns for ones that are read.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
template <class Fields>
u32 encode(const u8* tile, u32 bytes, u8* payload, Lookahead lookahead) {
  using Bits = typename Fields::Bits;
  const u32 count = bytes / Fields::bytes;
  const u32 nonzeros = count_nonzeros<Bits>(tile, count);
  const bool sparse = should_drop_zeros(count, nonzeros, Fields::bytes);
  std::array<u8, tile_bytes> kept;
  std::array<u8, tile_bytes / Fields::bytes + column_slack> present;
  if (sparse) drop_zeros<Bits>(tile, count, kept.data(), present.data());

  FloatHeader header{.kept = static_cast<u16>(sparse ? nonzeros : count), .levels = 0, .widths = 0};
  Columns<Fields> columns;
  columns.split(sparse ? kept.data() : tile, header.kept);
  for (u32 plane = 0; plane < Fields::planes; ++plane) {
    header.widths |= needed_width(columns.field[plane], header.kept) << (4 * plane);
  }
  u8* symbols = columns.field[Fields::symbol_field];
  const LadderPlan plan = choose_ladder(symbols, header.kept);
  header.levels = static_cast<u16>(plan.levels);
  const u32 ladder_offset = plane_offset(header, count, Fields::planes);
  const u32 payload_bytes = round_up(ladder_offset + plan.bytes, frame_unit);
  if (payload_bytes >= raw_payload_bytes(bytes)) return 0;

  store(payload, header);
  if (sparse) pack_plane(present.data(), count, 1, payload + sizeof(header));
  for (u32 plane = 0; plane < Fields::planes; ++plane) {
    pack_plane(columns.field[plane], header.kept, header.width(plane),
               payload + plane_offset(header, count, plane));
  }
  std::memset(payload + ladder_offset, 0, payload_bytes - ladder_offset);
  write_ladder(plan, symbols, header.kept, payload + ladder_offset, lookahead);
  return payload_bytes;
}
#pragma GCC diagnostic pop

template <class Fields>
Fault decode(const u8* payload, u32 payload_bytes, u8* tile, u32 bytes, Lookahead lookahead) {
  FloatLayout layout{};
  Fault fault = read_layout<Fields>(payload, payload_bytes, bytes, layout);
  if (fault != Fault::none) return fault;
  Columns<Fields> columns;
  fault = read_ladder(payload, layout, columns.field[Fields::symbol_field], lookahead);
  if (fault != Fault::none) return fault;

  const FloatHeader& header = layout.header;
  const u32 count = bytes / Fields::bytes;
  for (u32 plane = 0; plane < Fields::planes; ++plane) {
    unpack_plane(payload + plane_offset(header, count, plane), header.kept, header.width(plane),
                 columns.field[plane]);
  }
  if (header.kept == count) {
    columns.join(tile, count);
    return Fault::none;
  }
  std::array<u8, tile_bytes> kept;
  columns.join(kept.data(), header.kept);
  return restore_zeros<typename Fields::Bits>(kept.data(), header.kept, payload + sizeof(header),
                                              tile, count);
}

}  // namespace

u32 encode_float_tile(ElementType type, const u8* tile, u32 bytes, u8* payload,
                      Lookahead lookahead) {
  return with_float_fields(type, [&]<class Fields>(Fields) {
    return vectorised([&] { return encode<Fields>(tile, bytes, payload, lookahead); });
  });
}

Fault decode_float_tile(ElementType type, const u8* payload, u32 payload_bytes, u8* tile, u32 bytes,
                        Lookahead lookahead) {
  return with_float_fields(type, [&]<class Fields>(Fields) {
    return vectorised(
        [&] { return decode<Fields>(payload, payload_bytes, tile, bytes, lookahead); });
  });
}

}  // namespace venturi::codec::cpu
