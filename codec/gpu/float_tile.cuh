// The float scheme on the GPU: between a tile in registers and a payload in the team's scratch.
#pragma once

#include "codec/float_fields.hpp"
#include "codec/gpu/ladder.cuh"
#include "codec/gpu/ladder_plan.cuh"
#include "codec/gpu/planes.cuh"
#include "codec/gpu/zeros.cuh"
#include "codec/team.hpp"

namespace venturi::codec::gpu {

/// A payload that lacks only its ladder. Its size is known, so that room can be found meanwhile.
struct FloatDraft {
  u32 payload_bytes;
  u32 ladder_offset;
  u32 kept;
};

/// Calls `visit(header, count)`, for the usual tile with constants: it is whole and dense, and its
/// planes are as wide as they can be. That makes straight code of it.
template <class Fields, class Visitor>
__device__ __forceinline__ void with_shape(const FloatHeader& header, u32 count, Visitor visit) {
  constexpr u32 whole = tile_bytes / Fields::bytes;
  constexpr u32 widths = (0x88888888 & ((1U << 4 * Fields::low_bytes) - 1)) |
                         Fields::Head::rest_bits << 4 * Fields::low_bytes;
  // The rests of f64 are never that wide in the range of f32.
  if (Fields::bytes < 8 && header.kept == whole && header.widths == widths) {
    visit(FloatHeader{whole, 0, widths}, whole);
  } else {
    visit(header, count);
  }
}

/// Stores and counts the symbols of `kept` elements, and returns the widths of their planes.
template <class Fields>
__device__ __forceinline__ u32 survey_fields(Team& team, const Tile& dense, u32 kept) {
  using Split = VectorFields<Fields>;
  u32 any[Fields::planes] = {};
  const auto include = [&](const Split& fields) {
#pragma unroll
    for (u32 q = 0; q < Split::quads; ++q) {
#pragma unroll
      for (u32 plane = 0; plane < Fields::planes; ++plane) any[plane] |= fields.quad[q][plane];
    }
  };
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
    const u32 first = vector_index(team, r) * Split::elements;
    if (first >= kept) continue;
    const Split fields = Split::split(dense.row[r], kept - first);
    fields.store_bytes(Fields::symbol_field, team.scratch.tile, first);
#pragma unroll
    for (u32 i = 0; i < Split::elements; ++i) {
      count_byte(team.scratch.histogram, fields.quad[i / 4][Fields::symbol_field], i % 4);
    }
    if (Fields::bytes == 8) include(fields);
  }
  // The other types' planes only move bits, so one split of the rows' union tells as much.
  if (Fields::bytes < 8) include(Split::split(union_of_rows(dense), Split::elements));
  u32 widths = 0;
#pragma unroll
  for (u32 group = 0; group < Fields::planes; group += 4) {
    u32 bits = 0;  // A byte for each of four planes.
#pragma unroll
    for (u32 plane = group; plane < min(group + 4, Fields::planes); ++plane) {
      const u32 pair = any[plane] | any[plane] >> 16;
      bits |= ((pair | pair >> 8) & 0xFF) << (8 * (plane - group));
    }
    bits = team.bitwise_or(bits);
#pragma unroll
    for (u32 plane = group; plane < min(group + 4, Fields::planes); ++plane) {
      widths |= (32 - __clz((bits >> (8 * (plane - group))) & 0xFF)) << (4 * plane);
    }
  }
  return widths;
}

template <class Fields>
__device__ __forceinline__ void write_planes(Team& team, const Tile& dense,
                                             const FloatHeader& header, u32 count) {
  using Split = VectorFields<Fields>;
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
    const u32 first = vector_index(team, r) * Split::elements;
    if (first >= header.kept) continue;
    const Split fields = Split::split(dense.row[r], header.kept - first);
#pragma unroll
    for (u32 plane = 0; plane < Fields::planes; ++plane) {
      fields.store_plane(plane, header.width(plane),
                         team.scratch.payload + plane_offset(header, count, plane), first);
    }
  }
}

template <class Fields>
__device__ __forceinline__ FloatDraft draft_payload(Team& team, Tile& tile, u32 bytes) {
  using Bits = typename Fields::Bits;
  TeamScratch& scratch = team.scratch;
  const u32 count = bytes / Fields::bytes;
  // Before the first barrier, which is safe because no other step reads the histogram.
  reinterpret_cast<uint2*>(scratch.histogram)[team.thread] = {};
  const u32 nonzeros = team.sum(count_nonzeros<Bits>(tile));
  const bool sparse = should_drop_zeros(count, nonzeros, Fields::bytes);
  const u32 kept = sparse ? nonzeros : count;
  Presence presence;
  if (sparse) tile = drop_zeros<Bits>(team, tile, presence);

  store_vectors(team, Tile{}, scratch.payload, tile_bytes);
  FloatHeader header{static_cast<u16>(kept), 0, survey_fields<Fields>(team, tile, kept)};
  // The last warp has the least to do in the ladder.
  if (team.warp() == team_warps - 1) {
    choose_ladder(team, kept, round_up(kept, VectorFields<Fields>::elements) - kept);
  }
  if (team.thread == team_threads - warp_threads) {
    as<FloatHeader>(scratch.payload) = {header.kept, static_cast<u16>(scratch.plan.levels),
                                        header.widths};
  }
  if (sparse) write_zero_map<Bits>(team, presence, scratch.payload + sizeof(FloatHeader));
  with_shape<Fields>(header, count, [&](const FloatHeader& shape, u32 elements) VENTURI_INLINED {
    write_planes<Fields>(team, tile, shape, elements);
  });
  team.sync();
  const u32 ladder_offset = plane_offset(header, count, Fields::planes);
  const u32 payload_bytes = round_up(ladder_offset + scratch.plan.bytes, frame_unit);
  // This is rare, and a copy of the tile would take a quarter of the registers.
  if (sparse && payload_bytes >= raw_payload_bytes(bytes)) {
    restore_zeros<Bits>(team, scratch.payload + sizeof(FloatHeader), count, kept, tile);
  }
  return {payload_bytes, ladder_offset, kept};
}

/// The first half of encoding. It uses up the tile, unless the payload turns out no shorter than
/// that; then drop the payload.
__device__ __forceinline__ FloatDraft draft_float_tile(Team& team, ElementType type, Tile& tile,
                                                       u32 bytes) {
  return with_float_fields(
      type, [&](auto fields) { return draft_payload<decltype(fields)>(team, tile, bytes); });
}

/// The second half. Ends in a barrier, after which the scratch's payload is whole.
__device__ __forceinline__ void finish_float_tile(Team& team, const FloatDraft& draft) {
  write_ladder(team, draft.kept, team.scratch.payload + draft.ladder_offset);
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
      fields.load_plane(plane, header.width(plane), payload + plane_offset(header, count, plane),
                        first);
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

/// Decodes the scratch's payload. What lies beyond the tile's `bytes` is left undefined.
__device__ __forceinline__ Fault decode_float_tile(Team& team, ElementType type, u32 payload_bytes,
                                                   u32 bytes, Tile& tile) {
  const auto* payload = static_cast<const u8*>(__builtin_assume_aligned(team.scratch.payload, 16));
  FloatLayout layout;
  Fault fault = with_float_fields(type, [&](auto fields) {
    return read_layout<decltype(fields)>(payload, payload_bytes, bytes, layout);
  });
  if (fault == Fault::none) fault = read_ladder(team, layout);
  if (fault != Fault::none) return fault;
  return with_float_fields(type, [&](auto fields) {
    return join_planes<decltype(fields)>(team, layout.header, bytes, tile);
  });
}

}  // namespace venturi::codec::gpu
