// Decodes a float tile on the GPU: from a payload in the team's scratch to its registers.
#pragma once

#include "codec/gpu/float_shape.cuh"
#include "codec/gpu/planes.cuh"
#include "codec/gpu/rank_reader.cuh"
#include "codec/gpu/scratch_schemes.cuh"
#include "codec/gpu/zeros.cuh"
#include "codec/recoding.hpp"

namespace venturi::codec::gpu {

__device__ __forceinline__ void undo_recoding(ElementType type, u32 widths, Tile& tile) {
  if (!is_binned(type))
    return for_words(tile, [](u32& pair) { pair = ShortHalves::from_floats(pair); });
  const Bins bins = Bins::in_widths(widths);
  for_words(tile, [&](u32& pair) { pair = bins.from_floats(pair); });
}

template <class Fields>
__device__ __forceinline__ void read_planes(Team& team, const FloatHeader& header, u32 count,
                                            Tile& tile) {
  using Split = VectorFields<Fields>;
  const u8* payload = team.scratch.payload;
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
    const u32 first = vector_index(team, r) * Split::elements;
    tile.row[r] = {};
    if (first >= header.kept) continue;
    Split fields;
    fields.load_bytes(Fields::symbol_field, team.scratch.tile, first);
#pragma unroll
    for (u32 plane = 0; plane < Fields::planes; ++plane) {
      fields.load_plane(plane, header, payload + plane_offset(header, count, plane), first);
    }
    tile.row[r] = fields.join();
  }
}

template <class Fields>
__device__ __forceinline__ Fault join_planes(Team& team, const FloatHeader& header, u32 bytes,
                                             Tile& tile) {
  const u32 count = bytes / Fields::bytes;
  with_shape<Fields>(header, count, [&](const FloatHeader& shape, u32 elements) VENTURI_INLINED {
    read_planes<Fields>(team, shape, elements, tile);
  });
  if (header.kept == count) return Fault::none;
  return restore_zeros<typename Fields::Bits>(team, team.scratch.payload + sizeof(FloatHeader),
                                              count, header.kept, tile);
}

/// Whether a tile has a shift, bytes or short halves. Those have code of their own, behind calls,
/// which keeps them from costing the others any time.
__device__ __forceinline__ bool is_rare(ElementType type, const FloatHeader& header) {
  return header.shift != 0 || type == ElementType::i8 ||
         (!is_binned(type) && is_recoded(type, header.widths));
}

template <class Fields>
__device__ __forceinline__ u32 symbols_offset_in(const FloatHeader& header, u32 bytes) {
  return is_valid<Fields>(header, bytes)
             ? plane_offset(header, bytes / Fields::bytes, Fields::planes)
             : 0;
}

inline __device__ __noinline__ u32 symbols_offset_of_rare(ElementType type, FloatHeader header,
                                                          u32 bytes) {
  if (is_recoded(type, header.widths)) {
    if (!is_valid_recoding(type, header.widths, bytes)) return 0;
    header.widths &= recoded_width_bits;
    type = ElementType::bf16;
  }
  return with_fields(
      type, [&]<class Fields>(Fields) { return symbols_offset_in<Fields>(header, bytes); });
}

/// Where the symbols start, or 0 if the header is not valid.
__device__ __forceinline__ u32 symbols_offset_of(ElementType type, const FloatHeader& header,
                                                 u32 bytes) {
  constexpr auto usual_of = [](u32 code) {
    return with_float_fields(static_cast<ElementType>(code),
                             []<class Fields>(Fields) { return UsualShape::of<Fields>(); });
  };
  constexpr UsualShape none = UsualShape::none();
  alignas(8) static constexpr __constant__ UsualShape by_type[] = {
      none,        none,        none,        none,         none,         none, usual_of(6),
      usual_of(7), usual_of(8), usual_of(9), usual_of(10), usual_of(11), none, none};
  const UsualShape usual = by_type[static_cast<u32>(type)];
  if (header.has_plain_code()) [[likely]] {
    if (bytes == tile_bytes && usual.is_that_of(header)) return usual.symbols_offset;
    // What a rare tile has fails these checks, or has the same place.
    FloatHeader plain{.kept = header.kept, .widths = header.widths};
    const bool is_in_bins = is_binned(type) && is_valid_recoding(type, header.widths, bytes);
    if (is_in_bins) plain.widths &= recoded_width_bits;
    const u32 offset =
        is_binned(type) && !is_in_bins
            ? 0
            : with_float_fields(is_in_bins ? ElementType::bf16 : type, [&]<class Fields>(Fields) {
                return symbols_offset_in<Fields>(plain, bytes);
              });
    if (offset != 0) return offset;
  }
  return symbols_offset_of_rare(type, header, bytes);
}

/// The first half of decoding the scratch's payload.
__device__ __forceinline__ Fault read_float_symbols(Team& team, ElementType type, u32 payload_bytes,
                                                    u32 bytes) {
  const auto header = same_bits<FloatHeader>(as<u64>(team.scratch.payload));
  const u32 symbols_offset = symbols_offset_of(type, header, bytes);
  if (symbols_offset == 0) return Fault::bad_tile_header;
  if (symbols_offset > payload_bytes) return Fault::bad_tile_size;
  return header.code == SymbolCode::ladder
             ? read_ladder(TeamHandle(team), team.barrier(), symbols_offset, payload_bytes)
             : RankReader(team, header, symbols_offset, payload_bytes).read_symbols();
}

/// Leaves the tile's bytes in the scratch.
inline __device__ __noinline__ Fault join_rare_tile(TeamHandle handle, u32 barrier,
                                                    ElementType type, u32 bytes) {
  Team team = handle.team(barrier);
  FloatHeader header = as<FloatHeader>(team.scratch.payload);
  const u32 widths = header.widths;
  const bool recoded = is_recoded(type, widths);
  if (recoded) header.widths &= recoded_width_bits;
  Tile tile;
  const Fault fault =
      with_fields(recoded ? ElementType::bf16 : type, [&]<class Fields>(Fields) VENTURI_INLINED {
        return join_planes<Fields>(team, header, bytes, tile);
      });
  if (recoded) undo_recoding(type, widths, tile);
  team.sync();
  store_vectors(team, tile, team.scratch.tile, tile_bytes);
  return fault;
}

/// The second half. What lies beyond the tile's `bytes` is left undefined.
__device__ __forceinline__ Fault join_float_tile(Team& team, ElementType type, u32 bytes,
                                                 Tile& tile) {
  team.refresh();
  auto header = same_bits<FloatHeader>(as<u64>(team.scratch.payload));
  if (is_rare(type, header)) [[unlikely]] {
    const Fault fault = join_rare_tile(TeamHandle(team), team.barrier(), type, bytes);
    tile = load_vectors(team, team.scratch.tile, tile_bytes);
    return fault;
  }
  if (is_binned(type)) header.widths &= recoded_width_bits;
  const Fault fault =
      with_float_fields(is_binned(type) ? ElementType::bf16 : type, [&]<class Fields>(Fields) {
        return join_planes<Fields>(team, header.unshifted(), bytes, tile);
      });
  if (is_binned(type)) undo_recoding(type, as<FloatHeader>(team.scratch.payload).widths, tile);
  return fault;
}

}  // namespace venturi::codec::gpu
