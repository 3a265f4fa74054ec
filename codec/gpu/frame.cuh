// Tiles into and out of frames in memory that a kernel can address.
//
// Without `AllSchemes`, a kernel knows only raw and float tiles: see needs_all_schemes().
#pragma once

#include <cuda/ptx>

#include "codec/gpu/float_tile.cuh"
#include "codec/gpu/scratch_schemes.cuh"

namespace venturi::codec::gpu {

/// Hands out the room in a frame to teams in whatever order they come, so that none waits for
/// another. One counter holds both the units given out and the tiles served, so the team that comes
/// last knows the frame's size. It must be zero at the start, and is zero again at the end.
class FrameCursor {
 public:
  /// Payloads start `gap` bytes after the index, on multiples of `alignment`, a power of two. Above
  /// a unit, that leaves gaps too.
  __device__ FrameCursor(u64* counter, u64 raw_bytes, u32 gap = 0, u32 alignment = frame_unit)
      : counter_(counter), raw_bytes_(raw_bytes), gap_(gap), alignment_(alignment) {}

  /// Called by a warp's lane 0. The result is for offset() and close(), and using it late hides the
  /// atomic's latency. An address that all lanes share would have the compiler wait for it at once,
  /// to hand it round.
  __device__ u64 reserve(u32 payload_bytes) const {
    return atomicAdd(reinterpret_cast<unsigned long long*>(counter_ + cuda::ptx::get_sreg_laneid()),
                     (u64{1} << tiles_shift) + aligned(payload_bytes) / frame_unit);
  }

  __device__ u64 offset(u64 ticket) const {
    return aligned(first_payload_offset(raw_bytes_) + gap_) +
           (ticket & ((u64{1} << tiles_shift) - 1)) * frame_unit;
  }

  /// The frame's size if the ticket is the last one, and otherwise 0.
  __device__ u64 close(u64 ticket, u32 payload_bytes) const {
    if ((ticket >> tiles_shift) + 1 != tile_count(raw_bytes_)) return 0;
    *counter_ = 0;
    return offset(ticket) + payload_bytes;
  }

 private:
  static constexpr u32 tiles_shift = 36;

  __device__ u64 aligned(u64 bytes) const {
    return (bytes + alignment_ - 1) & ~u64{alignment_ - 1};
  }

  u64* counter_;
  u64 raw_bytes_;
  u32 gap_;
  u32 alignment_;
};

/// A tile that has its place in a frame. Its payload is in the team's registers.
struct EncodedTile {
  Tile payload;
  TileEntry entry;
  u64 frame_bytes;  ///< In thread 0 of the team that took the last place, and otherwise 0.
};

template <bool AllSchemes>
__device__ __forceinline__ Draft draft_tile(Team& team, const LastChoice& last_choice,
                                            const Work& work, Tile& tile, u32 bytes) {
  ElementType type = work.type;
  SchemeSet candidates =
      AllSchemes ? candidates_for(work) : permitted_for(work) & only(Scheme::floats);
  if (AllSchemes) last_choice.narrow(work, candidates, type);
  if (is_plain_floats(candidates, type, bytes)) return {Scheme::floats, type};
  team.sync();
  if (!AllSchemes || candidates == 0) return {};
  store_vectors(team, tile, team.scratch.tile, tile_bytes);
  team.sync();
  const Draft draft = choose_and_encode(TeamHandle(team), team.barrier(), candidates, type, bytes);
  tile = load_vectors(team, team.scratch.tile, tile_bytes);  // The call needed its registers.
  return draft;
}

template <bool AllSchemes>
__device__ __forceinline__ EncodedTile encode_tile(Team& team, LastChoice& last_choice,
                                                   const Work& work, Tile tile, u32 bytes,
                                                   const FrameCursor& cursor) {
  const Draft choice = draft_tile<AllSchemes>(team, last_choice, work, tile, bytes);
  FloatDraft draft{.payload_bytes = choice.payload_bytes};
  if (choice.scheme == Scheme::floats) draft = draft_float_tile(team, choice.type, tile, bytes);
  const Scheme scheme =
      draft.payload_bytes < raw_payload_bytes(bytes) ? choice.scheme : Scheme::raw;
  const u32 payload_bytes = min(draft.payload_bytes, raw_payload_bytes(bytes));
  const u64 ticket = team.thread == 0 ? cursor.reserve(payload_bytes) : 0;
  EncodedTile encoded{.payload = tile};
  if (scheme == Scheme::floats) finish_float_tile(team, draft);
  if (scheme != Scheme::raw)
    encoded.payload = load_vectors(team, team.scratch.payload, payload_bytes);
  if (team.thread == 0) {
    team.scratch.payload_offset = cursor.offset(ticket);
    encoded.frame_bytes = cursor.close(ticket, payload_bytes);
  }
  team.sync();
  encoded.entry = make_entry(team.scratch.payload_offset, payload_bytes, scheme, choice.type);
  if (AllSchemes) last_choice.note(work, encoded.entry);
  return encoded;
}

/// Writes an encoded tile, and the frame's header with the last one. Several frames can take it.
__device__ __forceinline__ void write_tile(const Team& team, const EncodedTile& encoded, u8* frame,
                                           u64 raw_bytes, u64 index) {
  store_vectors(team, encoded.payload, frame + u64{encoded.entry.offset_units} * frame_unit,
                encoded.entry.payload_units * frame_unit);
  if (team.thread != 0) return;
  as<u64>(frame + entry_offset(index)) = same_bits<u64>(encoded.entry);
  if (encoded.frame_bytes == 0) return;
  const u64 index_end = entry_offset(tile_count(raw_bytes));
  if (index_end != first_payload_offset(raw_bytes)) as<u64>(frame + index_end) = 0;
  as<FrameHeader>(frame) = make_header(raw_bytes, encoded.frame_bytes);
}

/// Loads the entry and the payload of tile `index` as they are.
__device__ __forceinline__ Fault load_payload(const Team& team, const Operand& frame, u64 raw_bytes,
                                              u64 index, TileEntry& entry, Tile& payload) {
  if (frame.frame_bytes < first_payload_offset(raw_bytes)) return Fault::truncated;
  entry = same_bits<TileEntry>(as<u64>(frame.data + entry_offset(index)));
  const Fault fault =
      check_entry(entry, bytes_in_tile(raw_bytes, index), raw_bytes, frame.frame_bytes);
  if (fault != Fault::none) return fault;
  payload = load_vectors(team, frame.data + u64{entry.offset_units} * frame_unit,
                         entry.payload_units * frame_unit);
  return Fault::none;
}

/// Copies tile `index` of a frame to the same place in `count` others. It leaves out a tile with a
/// fault, which decoding reports.
__device__ __forceinline__ void forward_tile(const Team& team, const Operand& frame, u64 raw_bytes,
                                             u64 index, u8* const* copies, u32 count) {
  EncodedTile encoded{.frame_bytes = index == 0 ? frame.frame_bytes : 0};
  if (load_payload(team, frame, raw_bytes, index, encoded.entry, encoded.payload) != Fault::none) {
    return;
  }
#pragma unroll 1
  for (u32 i = 0; i < count; ++i) write_tile(team, encoded, copies[i], raw_bytes, index);
}

template <bool AllSchemes>
__device__ __forceinline__ Fault decode_payload(Team& team, const Operand& frame, u64 raw_bytes,
                                                u64 index, Tile& tile) {
  TileEntry entry;
  const Fault fault = load_payload(team, frame, raw_bytes, index, entry, tile);
  if (fault != Fault::none) return fault;
  const u32 bytes = bytes_in_tile(raw_bytes, index);
  const u32 payload_bytes = entry.payload_units * frame_unit;
  if (entry.scheme == Scheme::raw) return Fault::none;
  team.sync();
  store_vectors(team, tile, team.scratch.payload, payload_bytes);
  team.sync();
  if (is_float_tile(entry)) {
    return decode_float_tile(team, entry.type, payload_bytes, bytes, tile);
  }
  if (!AllSchemes) return Fault::unknown_scheme;
  const Fault scheme_fault = decode_in_scratch(TeamHandle(team), team.barrier(), entry, bytes);
  tile = load_vectors(team, team.scratch.tile, tile_bytes);
  return scheme_fault;
}

/// Decodes tile `index` of a frame that is aligned to a unit. Never reads outside the frame.
template <bool AllSchemes>
__device__ __forceinline__ Fault decode_tile(Team& team, const Operand& frame, u64 raw_bytes,
                                             u64 index, Tile& tile) {
  const Fault fault = decode_payload<AllSchemes>(team, frame, raw_bytes, index, tile);
  // One tile checks the header. So does any tile that fails, since a bad header is the real cause.
  if (index == 0 || fault != Fault::none) {
    const auto* data = static_cast<const u8*>(__builtin_assume_aligned(frame.data, frame_unit));
    const Fault header_fault = check_header(data, frame.frame_bytes, raw_bytes);
    if (header_fault != Fault::none) return header_fault;
  }
  truncate_tile(team, tile, bytes_in_tile(raw_bytes, index));
  return fault;
}

/// Reads tile `index` of a buffer or a frame.
template <bool AllSchemes>
__device__ __forceinline__ Fault read_tile(Team& team, const Operand& operand, u64 raw_bytes,
                                           u64 index, Tile& tile) {
  if (operand.is_frame()) return decode_tile<AllSchemes>(team, operand, raw_bytes, index, tile);
  tile = load_tile(team, operand.data + index * tile_bytes, bytes_in_tile(raw_bytes, index));
  return Fault::none;
}

}  // namespace venturi::codec::gpu
