// Encodes a float tile on the GPU: from the team's registers to a payload in its scratch.
#pragma once

#include "codec/gpu/float_reader.cuh"
#include "codec/gpu/rank_writer.cuh"

namespace venturi::codec::gpu {

/// A payload that lacks only its symbols. Its size is known, so that room can be found meanwhile.
struct FloatDraft {
  u32 payload_bytes;
  u32 symbols_offset;
  u32 kept;
};

/// Stores and counts the symbols of `kept` elements, and returns the shape of their planes.
template <class Fields>
__device__ __forceinline__ FloatHeader survey_fields(Team& team, const Tile& dense, u32 kept,
                                                     u32 byte_mask) {
  using Split = VectorFields<Fields>;
  u32 any[Fields::planes] = {};
  const auto include = [&](const Split& fields) {
#pragma unroll
    for (u32 q = 0; q < Split::quads; ++q) {
#pragma unroll
      for (u32 plane = 0; plane < Fields::planes; ++plane) any[plane] |= fields.quad[q][plane];
    }
  };
  const auto count_row = [&](u32 r, u32 /*offset*/) VENTURI_INLINED {
    const u32 first = vector_index(team, r) * Split::elements;
    const Split fields = Split::split(dense.row[r], kept - first, byte_mask);
    fields.store_bytes(Fields::symbol_field, team.scratch.tile, first);
#pragma unroll
    for (u32 i = 0; i < Split::elements; ++i) {
      const u32 symbols = fields.quad[i / 4][Fields::symbol_field];
      atomicAdd(&bin_of_byte(team.scratch.histogram, symbols, i % 4), 1);
    }
    if (Fields::bytes == 8) include(fields);
  };
  if (kept * Fields::bytes == tile_bytes) {
    for_rows(team, tile_bytes, count_row);
  } else {
    for_rows(team, kept * Fields::bytes, count_row);
  }
  // The other types' planes only move bits, so one split of the rows' union tells as much.
  if (Fields::bytes < 8) include(Split::split(union_of_rows(dense), Split::elements, byte_mask));
  Wide<typename Fields::Bits> of_team = 0;
#pragma unroll
  for (u32 group = 0; group < Fields::planes; group += 4) {
    u32 bits = 0;  // A byte for each of four planes.
#pragma unroll
    for (u32 plane = group; plane < min(group + 4, Fields::planes); ++plane) {
      const u32 pair = any[plane] | any[plane] >> 16;
      bits |= ((pair | pair >> 8) & 0xFF) << (8 * (plane - group));
    }
    of_team |= decltype(of_team){team.bitwise_or(bits)} << (8 * group);
  }
  return shape_for<Fields>(kept, of_team);
}

template <class Fields>
__device__ __forceinline__ void write_planes(Team& team, const Tile& dense,
                                             const FloatHeader& header, u32 count, u32 byte_mask) {
  using Split = VectorFields<Fields>;
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
    const u32 first = vector_index(team, r) * Split::elements;
    if (first >= header.kept) continue;
    Split fields = Split::split(dense.row[r], header.kept - first, byte_mask);
#pragma unroll
    for (u32 plane = 0; plane < Fields::planes; ++plane) {
      fields.store_plane(plane, header, team.scratch.payload + plane_offset(header, count, plane),
                         first);
    }
  }
}

/// A payload up to its symbols, whose header is yet to be written.
struct Planes {
  FloatHeader header;
  u32 end;
  u32 padding;  ///< The zeros that the histogram counts beyond the kept elements.
};

template <class Fields>
__device__ __forceinline__ Planes draft_planes(Team& team, Tile& tile, u32 bytes) {
  using Bits = typename Fields::Bits;
  TeamScratch& scratch = team.scratch;
  const u32 count = bytes / Fields::bytes;
  u32 byte_mask = 0;
  if constexpr (Fields::is_integer) {
    const Vector firsts{
        {tile.row[0].word[0], tile.row[1].word[0], tile.row[2].word[0], tile.row[3].word[0]}};
    byte_mask = choose_byte_mask(team, [firsts](u32, auto visit) VENTURI_INLINED {
#pragma unroll
      for (const u32 word : firsts.word) visit(word);
    });
  }
  u32 nonzeros = count_nonzeros<Bits>(tile);
  if constexpr (std::is_same_v<Fields, F16Fields>) {
    const u32* const first = tile.row[0].word;
    const u32 sums =
        team.sum(nonzeros + ShortHalves::vote(first[0] | first[1] | first[2] | first[3]));
    if (ShortHalves::wins(sums) && bytes == tile_bytes) [[unlikely]] {
      Tile floats = tile;  // Without a copy, the compiler moves the tile to local memory.
      for_words(floats, [](u32& pair) { pair = ShortHalves::to_floats(pair); });
      Planes planes = draft_planes<Bf16Fields>(team, floats, tile_bytes);
      tile = floats;
      planes.header.widths |= ShortHalves::mark;
      return planes;
    }
    nonzeros = sums & 0xFFFF;
  } else {
    nonzeros = team.sum(nonzeros);
  }
  const bool sparse = should_drop_zeros(count, nonzeros, Fields::bytes);
  const u32 kept = sparse ? nonzeros : count;
  Presence presence;
  if (sparse) tile = drop_zeros<Bits>(team, tile, presence);

  store_vectors(team, Tile{}, scratch.payload, tile_bytes);
  const FloatHeader header = survey_fields<Fields>(team, tile, kept, byte_mask);
  if (sparse) write_zero_map<Bits>(team, presence, scratch.payload + sizeof(FloatHeader));
  const auto write = [&](const FloatHeader& shape, u32 elements) VENTURI_INLINED {
    write_planes<Fields>(team, tile, shape, elements, byte_mask);
  };
  if (header.shift == 0) [[likely]] {
    with_shape<Fields>(header.unshifted(), count, write);
  } else {
    write(header, count);
  }
  return {header, plane_offset(header, count, Fields::planes),
          round_up(kept, VectorFields<Fields>::elements) - kept};
}

/// Rare, and a copy of the tile would take a quarter of the registers.
inline __device__ __noinline__ Tile undo_draft(TeamHandle handle, u32 barrier, ElementType type,
                                               u32 bytes, Tile tile) {
  Team team = handle.team(barrier);
  const FloatHeader header = as<FloatHeader>(team.scratch.payload);
  const u32 kept = header.kept;
  with_word(element_bytes(type), [&]<class Bits>(Bits) VENTURI_INLINED {
    const u32 count = bytes / sizeof(Bits);
    if (kept < count)
      restore_zeros<Bits>(team, team.scratch.payload + sizeof(FloatHeader), count, kept, tile);
  });
  if (is_recoded(type, header.widths)) undo_recoding(type, header.widths, tile);
  team.sync();
  return tile;
}

/// The first half of encoding. It uses up the tile, unless its result is no_fit or undo_draft()
/// follows.
__device__ __forceinline__ FloatDraft draft_float_tile(Team& team, ElementType type, Tile& tile,
                                                       u32 bytes) {
  TeamScratch& scratch = team.scratch;
  u32 bin_widths = 0;
  if (is_binned(type)) {
    const Bins bins = choose_bins(team, type, [&](u32, auto visit) { for_words(tile, visit); });
    if (!bins.is_valid()) return {no_fit};
    for_words(tile, [&](u32& pair) { pair = bins.to_floats(pair); });
    bin_widths = bins.as_widths();
    type = ElementType::bf16;
  }
  // Before the next barrier, which is safe because one follows every use of the histogram.
  reinterpret_cast<uint2*>(scratch.histogram)[team.thread] = {};
  Planes planes = with_fields(
      type, [&]<class Fields>(Fields) { return draft_planes<Fields>(team, tile, bytes); });
  // The last warp has the least to do in a tile with few elements.
  if (team.warp() == team_warps - 1) {
    const SymbolPlan plan =
        plan_symbols(team, planes.header.kept, planes.padding, scratch.payload + planes.end);
    planes.header.listed = plan.listed;
    planes.header.code = plan.code;
    planes.header.widths |= bin_widths;
    if (team.lane() == 0) {
      scratch.plan = plan;
      as<u64>(scratch.payload) = same_bits<u64>(planes.header);
    }
  }
  team.sync();
  return {round_up(planes.end + scratch.plan.bytes, frame_unit), planes.end, planes.header.kept};
}

/// The second half. Ends in a barrier, after which the scratch's payload is whole.
__device__ __forceinline__ void finish_float_tile(Team& team, const FloatDraft& draft) {
  write_symbols(team, SymbolPlan{team.scratch.plan}, draft.kept, draft.symbols_offset);
}

}  // namespace venturi::codec::gpu
