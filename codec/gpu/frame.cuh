// Tiles into and out of frames in memory that a kernel can address.
#pragma once

#include "codec/gpu/float_tile.cuh"
#include "codec/job.hpp"

namespace venturi::codec::gpu {

/// Hands out the room in a frame to teams in whatever order they come, so that none waits for
/// another. One counter holds both the units given out and the tiles served, so the team that comes
/// last knows the frame's size. It must be zero at the start, and is zero again at the end.
class FrameCursor {
 public:
  /// Payloads start on multiples of `alignment`, a power of two. Above a unit, that leaves gaps.
  __device__ FrameCursor(u64* counter, u64 raw_bytes, u32 alignment = frame_unit)
      : counter_(counter), raw_bytes_(raw_bytes), alignment_(alignment) {}

  /// The result is for offset() and close(). Using it late hides the atomic's latency.
  __device__ u64 reserve(u32 payload_bytes) const {
    return atomicAdd(reinterpret_cast<unsigned long long*>(counter_),
                     (u64{1} << tiles_shift) + aligned(payload_bytes) / frame_unit);
  }

  __device__ u64 offset(u64 ticket) const {
    return aligned(first_payload_offset(raw_bytes_)) +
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
  u32 alignment_;
};

/// A tile that has its place in a frame. Its payload is in the team's registers.
struct EncodedTile {
  Tile payload;
  TileEntry entry;
  u64 frame_bytes;  ///< In thread 0 of the team that took the last place, and otherwise 0.
};

__device__ __forceinline__ EncodedTile encode_tile(Team& team, const Work& work, const Tile& tile,
                                                   u32 bytes, const FrameCursor& cursor) {
  FloatDraft draft{.payload_bytes = raw_payload_bytes(bytes)};
  if (work.tries_floats(bytes)) {
    draft = draft_float_tile(team, work.type, tile, bytes);
  } else {
    team.sync();
  }
  const bool raw = draft.payload_bytes >= raw_payload_bytes(bytes);
  const u32 payload_bytes = raw ? raw_payload_bytes(bytes) : draft.payload_bytes;
  const u64 ticket = team.thread == 0 ? cursor.reserve(payload_bytes) : 0;
  EncodedTile encoded{.payload = tile};
  if (!raw) {
    finish_float_tile(team, draft);
    encoded.payload = load_vectors(team, team.scratch.payload, payload_bytes);
  }
  if (team.thread == 0) {
    team.scratch.payload_offset = cursor.offset(ticket);
    encoded.frame_bytes = cursor.close(ticket, payload_bytes);
  }
  team.sync();
  encoded.entry = make_entry(team.scratch.payload_offset, payload_bytes,
                             raw ? Scheme::raw : Scheme::floats, work.type);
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

__device__ __forceinline__ Fault decode_payload(Team& team, const Operand& frame, u64 raw_bytes,
                                                u64 index, Tile& tile) {
  if (frame.frame_bytes < first_payload_offset(raw_bytes)) return Fault::truncated;
  const u32 bytes = bytes_in_tile(raw_bytes, index);
  const auto entry = same_bits<TileEntry>(as<u64>(frame.data + entry_offset(index)));
  const Fault fault = check_entry(entry, bytes, raw_bytes, frame.frame_bytes);
  if (fault != Fault::none) return fault;
  const u32 payload_bytes = entry.payload_units * frame_unit;
  tile = load_vectors(team, frame.data + u64{entry.offset_units} * frame_unit, payload_bytes);
  if (entry.scheme == Scheme::raw) return Fault::none;
  team.sync();
  store_vectors(team, tile, team.scratch.payload, payload_bytes);
  team.sync();
  return decode_float_tile(team, entry.type, payload_bytes, bytes, tile);
}

/// Decodes tile `index` of a frame that is aligned to a unit. Never reads outside the frame.
__device__ __forceinline__ Fault decode_tile(Team& team, const Operand& frame, u64 raw_bytes,
                                             u64 index, Tile& tile) {
  const Fault fault = decode_payload(team, frame, raw_bytes, index, tile);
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
__device__ __forceinline__ Fault read_tile(Team& team, const Operand& operand, u64 raw_bytes,
                                           u64 index, Tile& tile) {
  if (operand.is_frame()) return decode_tile(team, operand, raw_bytes, index, tile);
  tile = load_tile(team, operand.data + index * tile_bytes, bytes_in_tile(raw_bytes, index));
  return Fault::none;
}

}  // namespace venturi::codec::gpu
