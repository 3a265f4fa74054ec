// Tiles against a base, for the codec's kernels and the resident one.
#pragma once

#include "codec/delta/digest.hpp"
#include "codec/delta/reader.hpp"
#include "codec/delta/writer.hpp"
#include "codec/gpu/checksum.cuh"
#include "codec/gpu/tuning.hpp"

namespace venturi::codec::gpu {

/// Shared memory for a team that encodes, beside its scratch.
struct alignas(128) TileCopies {
  u8 tile[tile_bytes];
  u8 base[tile_bytes];
};

__device__ __forceinline__ void add_to(u64* sum, u64 value) {
  atomicAdd(reinterpret_cast<unsigned long long*>(sum), value);
}

/// It leaves the tile in `copy`, and what was stored before is there for all threads too.
__device__ __forceinline__ u64 digest_through(Team& team, const Tile& tile, u8* copy, u32 index) {
  store_vectors(team, tile, copy, tile_bytes);
  team.sync();
  return digest_of_tile(team, copy, index, [] {});
}

__device__ __forceinline__ EncodedTile encode_pair(Team& team, const Work& work,
                                                   const TilePair& pair,
                                                   const FrameCursor& cursor) {
  Draft choice;
  FloatDraft draft{};
  DeltaDraft delta;
  const auto encode_alone = [&]() VENTURI_INLINED {
    Tile tile = load_vectors(team, pair.tile, tile_bytes);
    choice = draft_tile<true>(team, {candidates_for(work), work.type}, tile, pair.bytes);
    draft = choice.scheme == Scheme::floats ? draft_float_tile(team, choice.type, tile, pair.bytes)
                                            : FloatDraft{.payload_bytes = choice.payload_bytes};
    if (choice.scheme == Scheme::raw || draft.payload_bytes >= raw_payload_bytes(pair.bytes)) {
      choice = {};
      draft.payload_bytes = raw_payload_bytes(pair.bytes);
    }
    return Alone{choice.type, draft.payload_bytes};
  };
  if (choose_delta(team, work, pair, delta, encode_alone)) {
    delta.write(team, pair);
    choice = {Scheme::delta, delta.type()};
    draft.payload_bytes = delta.payload_bytes();
  }
  const Tile raw =
      choice.scheme == Scheme::raw ? load_vectors(team, pair.tile, tile_bytes) : Tile{};
  return place_tile(team, choice.scheme, choice.type, draft, raw, cursor);
}

/// Decodes a tile to the work's output, which may be the `base`. That is known to be the right one,
/// or null. The frame's header is left to the caller.
__device__ __forceinline__ Fault decode_onto(Team& team, const Work& work, const Operand& frame,
                                             const u8* base, u32 index) {
  const u32 bytes = bytes_in_tile(work.bytes, index);
  TileEntry entry{};
  Fault fault = load_entry<true>(frame, work.bytes, index, entry);
  if (fault != Fault::none) return fault;
  Tile tile{};
  if (entry.scheme != Scheme::delta || base == nullptr) {
    fault = decode_payload<true>(team, frame, work.bytes, index, tile);
  } else {
    const u32 payload_bytes = entry.payload_units * frame_unit;
    const bool in_place = work.output == base && payload_bytes <= most_bytes_of_sparse_delta &&
                          aligned_to(base, element_bytes(entry.type)) && !work.verifies;
    if (!in_place) tile = load_tile(team, base, work.bytes, index);
    if (payload_bytes != 0) {
      const Tile payload = load_vectors(team, payload_of(frame, entry), payload_bytes);
      team.sync();
      if (!in_place) store_vectors(team, tile, team.scratch.tile, tile_bytes);
      store_vectors(team, payload, team.scratch.payload, payload_bytes);
      team.sync();
      u8* const changed = in_place ? work.output + u64{index} * tile_bytes : team.scratch.tile;
      fault = apply_delta(team, entry, changed, bytes);
      tile = load_vectors(team, team.scratch.tile, in_place ? 0 : tile_bytes);
    }
    if (in_place) return fault;
  }
  if (fault == Fault::none && work.verifies) {
    truncate_tile(team, tile, bytes);
    fault = check_checksum(frame.data, frame.frame_bytes, work.bytes, index,
                           checksum_of(team, tile, work.bytes, index));
  }
  if (fault == Fault::none) store_tile(team, tile, work.output, work.bytes, index);
  return fault;
}

/// A job that has a BaseUse, with all the frames that get its result.
struct DeltaJob {
  const Work& work;
  const Operand* operands;
  u32 operand_count;
  u8* const* frames;
  u32 frame_count;
  u64* cursor;
  u32 payload_alignment;
};

struct TileOutcome {
  Fault fault = Fault::none;
  bool is_new_delta = false;
  u64 frame_bytes = 0;  ///< Of a frame that is made, in one thread of one team.
};

__device__ __forceinline__ TileOutcome run_delta_tile(Team& team, TileCopies& copies,
                                                      const DeltaJob& job, u32 index) {
  const Work& work = job.work;
  const bool codes = work.base_use == BaseUse::coding;
  if (codes && job.operands[0].is_frame()) {
    const Operand frame = job.operands[0];
    const auto* data = static_cast<const u8*>(__builtin_assume_aligned(frame.data, frame_unit));
    const Fault fault =
        index == 0 ? check_header(data, frame.frame_bytes, work.bytes) : Fault::none;
    return {fault != Fault::none ? fault : decode_onto(team, work, frame, work.base, index)};
  }

  const Tile base = work.base != nullptr ? load_tile(team, work.base, work.bytes, index) : Tile{};
  const Tile tile = codes ? load_tile(team, job.operands[0].data, work.bytes, index) : Tile{};
  ListedDigests listed;
  for (u32 i = (codes ? 1 : 0) + team.thread; i < job.operand_count; i += team_threads)
    listed.add(job.operands[i], index);
  team.sync();
  if (codes) store_vectors(team, tile, copies.tile, tile_bytes);
  u64 digest = digest_through(team, base, copies.base, index);
  if (team.any(work.base == nullptr || !listed.all_are(digest))) digest = no_digest;
  if (!codes) {
    if (team.thread != 0) return {};
    as<u64>(job.frames[0] + index * sizeof(u64)) = digest;
    return {.frame_bytes = index == 0 ? digest_list_bytes(work.bytes) : 0};
  }

  if (work.output != nullptr) store_tile(team, tile, work.output, work.bytes, index);
  const u32 gap = write_checksums<true>(team, work, tile, index, job.frames, job.frame_count);
  const TilePair pair{copies.tile, copies.base, bytes_in_tile(work.bytes, index),
                      digest != no_digest};
  const EncodedTile encoded = encode_pair(
      team, work, pair, FrameCursor(job.cursor, work.bytes, gap, job.payload_alignment));
#pragma unroll 1
  for (u32 i = 0; i < job.frame_count; ++i)
    write_tile(team, encoded, job.frames[i], work.bytes, index);
  return {.is_new_delta = encoded.entry.scheme == Scheme::delta,
          .frame_bytes = encoded.frame_bytes};
}

}  // namespace venturi::codec::gpu
