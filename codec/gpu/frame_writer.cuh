// Tiles into frames in memory that a kernel can address.
#pragma once

#include <cuda/ptx>

#include "codec/gpu/float_writer.cuh"
#include "codec/gpu/frame_reader.cuh"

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

  /// Thread 0 gets a ticket for offset() and close(), and using it late hides the atomic's latency.
  /// An address that all lanes share would have the compiler wait for it at once, to hand it round.
  __device__ u64 reserve(const Team& team, u32 payload_bytes) const {
    if (team.thread != 0) return 0;
    return add_to(counter_ + cuda::ptx::get_sreg_laneid(),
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
__device__ __forceinline__ Draft draft_tile(Team& team, const Search& search, Tile& tile,
                                            u32 bytes) {
  const SchemeSet candidates = search.candidates;
  const ElementType type = search.type;
  if (is_plain_floats(candidates, type, bytes)) return {Scheme::floats, type};
  team.sync();
  if (!AllSchemes || candidates == 0) return {};
  store_vectors(team, tile, team.scratch.tile, tile_bytes);
  team.sync();
  const Draft draft = choose_and_encode(TeamHandle(team), team.barrier(), candidates, type, bytes);
  tile = load_vectors(team, team.scratch.tile, tile_bytes);  // The call needed its registers.
  return draft;
}

/// Tells the team where thread 0's `ticket` has put a payload.
__device__ __forceinline__ EncodedTile settle_tile(Team& team, Scheme scheme, ElementType type,
                                                   u32 payload_bytes, const Tile& payload,
                                                   const FrameCursor& cursor, u64 ticket) {
  EncodedTile encoded{.payload = payload};
  if (team.thread == 0) {
    team.scratch.payload_offset = cursor.offset(ticket);
    encoded.frame_bytes = cursor.close(ticket, payload_bytes);
  }
  team.sync();
  encoded.entry = make_entry(team.scratch.payload_offset, payload_bytes, scheme, type);
  return encoded;
}

/// Finds room for a tile, and finishes its payload. `tile` is needed only if it stays raw.
__device__ __forceinline__ EncodedTile place_tile(Team& team, Scheme scheme, ElementType type,
                                                  const FloatDraft& draft, Tile tile,
                                                  const FrameCursor& cursor) {
  const u64 ticket = cursor.reserve(team, draft.payload_bytes);
  team.refresh();
  if (scheme == Scheme::floats) finish_float_tile(team, draft);
  if (scheme != Scheme::raw) tile = load_vectors(team, team.scratch.payload, tile_bytes);
  return settle_tile(team, scheme, type, draft.payload_bytes, tile, cursor, ticket);
}

template <bool AllSchemes>
__device__ __forceinline__ EncodedTile encode_tile(Team& team, LastChoice& last_choice,
                                                   const Work& work, Tile tile, u32 bytes,
                                                   const FrameCursor& cursor) {
  Draft choice;
  FloatDraft draft;
  u32 payload_bytes = 0;
  for (;; last_choice = {}) {
    team.refresh();
    forget(bytes);
    const Search search =
        AllSchemes
            ? last_choice.next_search(work)
            : Search{static_cast<SchemeSet>(permitted_for(work) & only(Scheme::floats)), work.type};
    choice = draft_tile<AllSchemes>(team, search, tile, bytes);
    const bool is_float = choice.scheme == Scheme::floats;
    draft = is_float ? draft_float_tile(team, choice.type, tile, bytes)
                     : FloatDraft{.payload_bytes = choice.payload_bytes};
    payload_bytes = min(draft.payload_bytes, raw_payload_bytes(bytes));
    const bool is_accepted = !AllSchemes || last_choice.accepts(payload_bytes);
    if (is_float && draft.payload_bytes != no_fit &&
        (payload_bytes == raw_payload_bytes(bytes) || !is_accepted)) {
      tile = undo_draft(TeamHandle(team), team.barrier(), choice.type, bytes, tile);
    }
    if (is_accepted) break;
  }
  const Scheme scheme = payload_bytes < raw_payload_bytes(bytes) ? choice.scheme : Scheme::raw;
  draft.payload_bytes = payload_bytes;
  const EncodedTile encoded = place_tile(team, scheme, choice.type, draft, tile, cursor);
  if (AllSchemes) last_choice.note(work, encoded.entry);
  return encoded;
}

/// With its entry.
__device__ __forceinline__ void write_payload(const Team& team, const EncodedTile& encoded,
                                              u8* frame, u32 index) {
  store_vectors(team, encoded.payload, frame + u64{encoded.entry.offset_units} * frame_unit,
                encoded.entry.payload_units * frame_unit);
  if (team.thread == 0) as<u64>(frame + entry_offset(index)) = same_bits<u64>(encoded.entry);
}

__device__ __forceinline__ void pad_index(u8* frame, u64 raw_bytes) {
  const u64 index_end = entry_offset(tile_count(raw_bytes));
  if (index_end != first_payload_offset(raw_bytes)) as<u64>(frame + index_end) = 0;
}

/// Writes an encoded tile, and the frame's header with the last one. Several frames can take it.
__device__ __forceinline__ void write_tile(const Team& team, const EncodedTile& encoded, u8* frame,
                                           u64 raw_bytes, u32 index) {
  write_payload(team, encoded, frame, index);
  if (team.thread != 0 || encoded.frame_bytes == 0) return;
  pad_index(frame, raw_bytes);
  as<FrameHeader>(frame) = make_header(raw_bytes, encoded.frame_bytes);
}

/// Copies tile `index` of a frame to the same place in `count` others. It leaves out a tile with a
/// fault, which decoding reports. Returns whether it is a delta.
template <bool Deltas>
__device__ __forceinline__ bool forward_tile(const Team& team, const Operand& frame, u64 raw_bytes,
                                             u32 index, u8* const* copies, u32 count) {
  EncodedTile encoded{.frame_bytes = index == 0 ? frame.frame_bytes : 0};
  if (load_entry<Deltas>(frame, raw_bytes, index, encoded.entry) != Fault::none) return false;
  encoded.payload = load_vectors(team, payload_of(frame, encoded.entry),
                                 encoded.entry.payload_units * frame_unit);
#pragma unroll 1
  for (u32 i = 0; i < count; ++i) write_tile(team, encoded, copies[i], raw_bytes, index);
  return Deltas && encoded.entry.scheme == Scheme::delta;
}

}  // namespace venturi::codec::gpu
