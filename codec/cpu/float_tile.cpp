#include "codec/cpu/float_tile.hpp"

#include <array>
#include <bit>

#include "codec/cpu/planes.hpp"
#include "codec/cpu/ranks.hpp"
#include "codec/cpu/vectors.hpp"
#include "codec/float_fields.hpp"
#include "codec/recoding.hpp"
#include "codec/stages/binning.hpp"
#include "codec/stages/ladder.hpp"
#include "codec/stages/plane_shape.hpp"

namespace venturi::codec::cpu {
namespace {

/// Each field of a tile's elements, as its own array of bytes.
template <class Fields>
struct Columns {
  alignas(64) u8 field[Fields::fields][tile_bytes / Fields::bytes + column_slack];

  void split(const u8* __restrict elements, u32 count, u8 byte_mask) {
    for (size_t i = 0; i < count; ++i) {
      u8 values[Fields::fields];
      Fields::split(elements + i * Fields::bytes, values, byte_mask);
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

u8 byte_mask_for(const u8* tile) {
  const auto first_of_each_vector = [tile](u32 thread, auto visit) {
    for (size_t i = 0; i < share_bytes; i += 4 * sizeof(u32))
      visit(load<u32>(tile + size_t{thread} * share_bytes + i));
  };
  return static_cast<u8>(
      with_team([&](Team& team) { return choose_byte_mask(team, first_of_each_vector); }));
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

  const u32 kept_count = sparse ? nonzeros : count;
  Columns<Fields> columns;
  columns.split(sparse ? kept.data() : tile, kept_count,
                Fields::is_integer ? byte_mask_for(tile) : 0);
  u64 any = 0;
  for (u32 plane = 0; plane < Fields::planes; ++plane)
    any |= u64{union_of(columns.field[plane], kept_count)} << (8 * plane);
  FloatHeader header = shape_for<Fields>(kept_count, any);
  RankWriter symbols(columns.field[Fields::symbol_field], header.kept);
  header.listed = symbols.plan().listed;
  header.code = symbols.plan().code;
  const u32 symbols_offset = plane_offset(header, count, Fields::planes);
  const u32 payload_bytes = round_up(symbols_offset + symbols.plan().bytes, frame_unit);
  if (payload_bytes >= raw_payload_bytes(bytes)) return 0;

  store(payload, header);
  if (sparse) pack_plane(present.data(), count, 1, 0, payload + sizeof(header));
  for (u32 plane = 0; plane < Fields::planes; ++plane) {
    pack_plane(columns.field[plane], header.kept, header.width(plane), header.shift_of(plane),
               payload + plane_offset(header, count, plane));
  }
  symbols.write(payload + symbols_offset, lookahead);
  const u32 end = symbols_offset + symbols.plan().bytes;
  std::memset(payload + end, 0, payload_bytes - end);
  return payload_bytes;
}
#pragma GCC diagnostic pop

[[gnu::noinline]] Fault read_ladder(const u8* payload, u32 start, u32 end, u8* symbols) {
  return with_team([&](Team& team) {
    const auto header = load<FloatHeader>(payload);
    std::memcpy(team.scratch.payload + start, payload + start, end - start);
    const Fault fault = LadderReader(team, header, start, end).read_symbols();
    std::memcpy(symbols, team.scratch.tile, header.kept);
    return fault;
  });
}

template <class Fields>
Fault decode(const FloatHeader& header, const u8* payload, u32 payload_bytes, u8* tile, u32 bytes,
             Lookahead lookahead) {
  if (!is_valid<Fields>(header, bytes)) return Fault::bad_tile_header;
  const u32 count = bytes / Fields::bytes;
  const u32 start = plane_offset(header, count, Fields::planes);
  if (start > payload_bytes) return Fault::bad_tile_size;
  Columns<Fields> columns;
  u8* const symbols = columns.field[Fields::symbol_field];
  const Fault fault =
      header.code == SymbolCode::ladder
          ? read_ladder(payload, start, payload_bytes, symbols)
          : read_ranks(header, payload + start, payload_bytes - start, symbols, lookahead);
  if (fault != Fault::none) return fault;

  for (u32 plane = 0; plane < Fields::planes; ++plane) {
    unpack_plane(payload + plane_offset(header, count, plane), header.kept, header.width(plane),
                 header.shift_of(plane), columns.field[plane]);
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

template <class Convert>
void convert_each_pair(u8* tile, Convert convert) {
  for (size_t i = 0; i < tile_bytes; i += sizeof(u32))
    store(tile + i, convert(load<u32>(tile + i)));
}

template <class Convert>
void convert_pairs(u8* tile, Convert convert) {
  vectorised([&] { convert_each_pair(tile, convert); });
}

Bins bins_for(ElementType type, const u8* tile) {
  const auto for_pairs = [tile](u32 thread, auto visit) {
    for (size_t i = 0; i < share_bytes; i += sizeof(u32))
      visit(load<u32>(tile + size_t{thread} * share_bytes + i));
  };
  return vectorised(
      [&] { return with_team([&](Team& team) { return choose_bins(team, type, for_pairs); }); });
}

bool are_short_halves(const u8* tile) {
  u32 votes = 0;
  for (size_t thread = 0; thread < team_threads; ++thread) {
    const auto words = load<std::array<u32, 4>>(tile + thread * 4 * sizeof(u32));
    votes += ShortHalves::vote(words[0] | words[1] | words[2] | words[3]);
  }
  return ShortHalves::wins(votes);
}

u32 encode_floats(ElementType type, const u8* tile, u32 bytes, u8* payload, Lookahead lookahead) {
  return with_fields(type, [&]<class Fields>(Fields) {
    return vectorised([&] { return encode<Fields>(tile, bytes, payload, lookahead); });
  });
}

template <class Convert>
u32 encode_recoded(const u8* tile, u8* payload, Lookahead lookahead, u32 more_widths,
                   Convert to_floats) {
  std::array<u8, tile_bytes> floats;
  std::memcpy(floats.data(), tile, tile_bytes);
  convert_pairs(floats.data(), to_floats);
  const u32 payload_bytes =
      encode_floats(ElementType::bf16, floats.data(), tile_bytes, payload, lookahead);
  u8* const widths = payload + offsetof(FloatHeader, widths);
  if (payload_bytes != 0) store(widths, load<u32>(widths) | more_widths);
  return payload_bytes;
}

}  // namespace

u32 encode_float_tile(ElementType type, const u8* tile, u32 bytes, u8* payload,
                      Lookahead lookahead) {
  if (type == ElementType::f16 && bytes == tile_bytes && are_short_halves(tile)) {
    return encode_recoded(tile, payload, lookahead, ShortHalves::mark,
                          [](u32 pair) { return ShortHalves::to_floats(pair); });
  }
  if (!is_binned(type)) return encode_floats(type, tile, bytes, payload, lookahead);
  const Bins bins = bins_for(type, tile);
  if (!bins.is_valid()) return 0;
  return encode_recoded(tile, payload, lookahead, bins.as_widths(),
                        [bins](u32 pair) { return bins.to_floats(pair); });
}

Fault decode_float_tile(ElementType type, const u8* payload, u32 payload_bytes, u8* tile, u32 bytes,
                        Lookahead lookahead) {
  auto header = load<FloatHeader>(payload);
  const Bins bins = Bins::in_widths(header.widths);
  const bool recoded = is_recoded(type, header.widths);
  if (recoded) {
    if (!is_valid_recoding(type, header.widths, bytes)) return Fault::bad_tile_header;
    header.widths &= recoded_width_bits;
  }
  const Fault fault = with_fields(recoded ? ElementType::bf16 : type, [&]<class Fields>(Fields) {
    return vectorised(
        [&] { return decode<Fields>(header, payload, payload_bytes, tile, bytes, lookahead); });
  });
  if (!recoded || fault != Fault::none) return fault;
  if (is_binned(type)) {
    convert_pairs(tile, [bins](u32 pair) { return bins.from_floats(pair); });
  } else {
    convert_pairs(tile, [](u32 pair) { return ShortHalves::from_floats(pair); });
  }
  return fault;
}

}  // namespace venturi::codec::cpu
