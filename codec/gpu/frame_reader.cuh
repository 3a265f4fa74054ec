// Tiles out of frames and buffers in memory that a kernel can address.
//
// Without `AllSchemes`, a kernel knows only raw and float tiles: see needs_all_schemes().
#pragma once

#include "base/atomics.hpp"
#include "codec/gpu/float_reader.cuh"

namespace venturi::codec::gpu {

/// Loads and checks the entry of tile `index`.
template <bool Deltas = false>
__device__ __forceinline__ Fault load_entry(const Operand& frame, u64 raw_bytes, u32 index,
                                            TileEntry& entry) {
  if (frame.frame_bytes < first_payload_offset(raw_bytes)) return Fault::truncated;
  entry = same_bits<TileEntry>(as<u64>(frame.data + entry_offset(index)));
  const u32 bytes = bytes_in_tile(raw_bytes, index);
  return Deltas && entry.scheme == Scheme::delta
             ? check_delta_entry(entry, bytes, raw_bytes, frame.frame_bytes)
             : check_entry(entry, bytes, raw_bytes, frame.frame_bytes);
}

__device__ __forceinline__ const u8* payload_of(const Operand& frame, const TileEntry& entry) {
  return frame.data + u64{entry.offset_units} * frame_unit;
}

/// Decodes a payload as far as the scratch: a float tile's symbols, or any other's bytes.
template <bool AllSchemes>
__device__ __forceinline__ Fault decode_to_scratch(Team& team, const TileEntry& entry,
                                                   const u8* payload, u32 bytes) {
  const u32 payload_bytes = entry.payload_units * frame_unit;
  const Tile vectors = load_vectors(team, payload, payload_bytes);
  team.sync();
  store_vectors(team, vectors, team.scratch.payload, payload_bytes);
  team.sync();
  if (is_float_tile(entry)) return read_float_symbols(team, entry.type, payload_bytes, bytes);
  return AllSchemes ? decode_in_scratch(TeamHandle(team), team.barrier(), entry, bytes)
                    : Fault::unknown_scheme;
}

template <bool AllSchemes>
__device__ __forceinline__ Fault decode_payload(Team& team, const Operand& frame, u64 raw_bytes,
                                                u32 index, Tile& tile) {
  team.refresh();
  const u32 bytes = bytes_in_tile(raw_bytes, index);
  TileEntry entry{};
  Fault fault = load_entry(frame, raw_bytes, index, entry);
  if (fault == Fault::none && entry.scheme != Scheme::raw) {
    fault = decode_to_scratch<AllSchemes>(team, entry, payload_of(frame, entry), bytes);
  }
  if (fault != Fault::none) {
    tile = {};
    // Or the compiler would zero the tile before each check.
    for_words(tile, [](u32& word) { forget(word); });
    return fault;
  }
  if (entry.scheme == Scheme::floats) return join_float_tile(team, entry.type, bytes, tile);
  tile = entry.scheme == Scheme::raw ? load_vectors(team, payload_of(frame, entry), bytes)
                                     : load_vectors(team, team.scratch.tile, tile_bytes);
  return Fault::none;
}

/// Decodes tile `index` of a frame that is aligned to a unit. Never reads outside the frame. What
/// lies beyond the bytes of a short tile is left undefined.
template <bool AllSchemes>
__device__ __forceinline__ Fault decode_tile(Team& team, const Operand& frame, u64 raw_bytes,
                                             u32 index, Tile& tile) {
  const Fault fault = decode_payload<AllSchemes>(team, frame, raw_bytes, index, tile);
  // One tile checks the header. So does any tile that fails, since a bad header is the real cause.
  if (index == 0 || fault != Fault::none) {
    const auto* data = static_cast<const u8*>(__builtin_assume_aligned(frame.data, frame_unit));
    const Fault header_fault = check_header(data, frame.frame_bytes, raw_bytes);
    if (header_fault != Fault::none) return header_fault;
  }
  return fault;
}

/// Reads tile `index` of a buffer or a frame.
template <bool AllSchemes>
__device__ __forceinline__ Fault read_tile(Team& team, const Operand& operand, u64 raw_bytes,
                                           u32 index, Tile& tile) {
  const u32 bytes = bytes_in_tile(raw_bytes, index);
  if (!operand.is_frame()) {
    tile = load_tile(team, operand.data, raw_bytes, index);
    return Fault::none;
  }
  const Fault fault = decode_tile<AllSchemes>(team, operand, raw_bytes, index, tile);
  truncate_tile(team, tile, bytes);
  return fault;
}

/// For one thread, like the next.
__device__ __forceinline__ void prefetch_buffer(const u8* buffer, u64 raw_bytes, u32 index) {
  if (index < static_cast<u32>(raw_bytes / tile_bytes))
    prefetch(buffer + u64{index} * tile_bytes, tile_bytes);
}

/// The frame need not be complete, so this lets no entry into the SM's cache.
__device__ __forceinline__ void prefetch_payload(const Operand& frame, u64 raw_bytes, u32 index) {
  if (index >= static_cast<u32>(raw_bytes / tile_bytes) ||
      entry_offset(index + 1) > frame.frame_bytes)
    return;
  const auto entry =
      same_bits<TileEntry>(load_relaxed<Scope::device>(as<u64>(frame.data + entry_offset(index))));
  const u32 units = min(u32{entry.payload_units}, tile_bytes / frame_unit);
  if (u64{entry.offset_units} + units > frame.frame_bytes / frame_unit) return;
  prefetch(static_cast<const u8*>(__builtin_assume_aligned(payload_of(frame, entry), frame_unit)),
           units * frame_unit);
}

}  // namespace venturi::codec::gpu
