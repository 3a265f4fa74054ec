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

/// The hash of one of the shares of tile `index`, so that the team's sum is the tile's digest. Four
/// neighbours have a part each of four shares, and swap terms until each has those of one.
__device__ __forceinline__ u64 own_hash(const Team& team, const Tile& tile, u32 index) {
  static_assert(digest_part_bytes == vector_bytes && digest_parts == vectors_per_thread);
  const WordPair keys = keys_of_part(team.thread % digest_parts);
  const u64 first_share = u64{index} * team_threads + team.thread / digest_parts;
  u64 terms[digest_parts];
#pragma unroll
  for (u32 r = 0; r < digest_parts; ++r) {
    terms[r] = term_of_part({tile.row[r].element<u64>(0), tile.row[r].element<u64>(1)}, keys,
                            first_share + r * (team_threads / digest_parts));
  }
  const auto swap = [&](u64 one, u64 other, u32 distance) {
    const bool keeps_other = (team.thread & distance) != 0;
    return (keeps_other ? other : one) +
           __shfl_xor_sync(all_lanes, keeps_other ? one : other, distance);
  };
  return hash_of_share(swap(swap(terms[0], terms[1], 1), swap(terms[2], terms[3], 1), 2));
}

__device__ __forceinline__ EncodedTile place_delta(Team& team, const DeltaDraft& delta,
                                                   const TilePair& pair,
                                                   const FrameCursor& cursor) {
  // The frame's cursor answers while the payload is written.
  const u64 ticket = cursor.reserve(team, delta.payload_bytes());
  delta.write(team, pair);
  return settle_tile(team, Scheme::delta, delta.type(), delta.payload_bytes(),
                     load_vectors(team, team.scratch.payload, delta.payload_bytes()), cursor,
                     ticket);
}

__device__ __forceinline__ EncodedTile encode_pair(Team& team, const Work& work,
                                                   const DeltaRules& rules, const TilePair& pair,
                                                   const FrameCursor& cursor) {
  u32 first_bytes = 0;
  if (pair.has_base) {
    DeltaDraft delta;
    if (draft_sure_delta(team, rules, pair, delta)) return place_delta(team, delta, pair, cursor);
    first_bytes = delta.payload_bytes();
  }
  team.refresh();
  Tile tile = load_vectors(team, pair.tile, tile_bytes);
  Draft choice = draft_tile<true>(team, whole_search(work), tile, pair.bytes);
  FloatDraft draft = choice.scheme == Scheme::floats
                         ? draft_float_tile(team, choice.type, tile, pair.bytes)
                         : FloatDraft{.payload_bytes = choice.payload_bytes};
  if (choice.scheme == Scheme::raw || draft.payload_bytes >= raw_payload_bytes(pair.bytes)) {
    choice = {};
    draft.payload_bytes = raw_payload_bytes(pair.bytes);
  }
  if (DeltaDraft delta;
      pair.has_base &&
      draft_shorter_delta(team, rules, pair, first_bytes, choice.type, draft.payload_bytes, delta))
    return place_delta(team, delta, pair, cursor);
  const Tile raw =
      choice.scheme == Scheme::raw ? load_vectors(team, pair.tile, tile_bytes) : Tile{};
  return place_tile(team, choice.scheme, choice.type, draft, raw, cursor);
}

/// Decodes a tile to the work's output, which may be its `base`, and to any `mirror`. The base is
/// known to be the right one, or null. The frame's header is left to the caller.
__device__ __forceinline__ Fault decode_onto(Team& team, const Work& work, const Operand& frame,
                                             const u8* base, u8* mirror, u32 index) {
  u8* const output = work.output + u64{index} * tile_bytes;
  const u32 bytes = bytes_in_tile(work.bytes, index);
  TileEntry entry{};
  Fault fault = load_entry<true>(frame, work.bytes, index, entry);
  if (fault != Fault::none) return fault;
  Tile tile{};
  if (entry.scheme != Scheme::delta || base == nullptr) {
    fault = decode_payload<true>(team, frame, work.bytes, index, tile);
  } else {
    const u32 payload_bytes = entry.payload_units * frame_unit;
    const bool in_place = output == base && payload_bytes <= most_bytes_of_sparse_delta &&
                          aligned_to(base, element_bytes(entry.type)) && !work.verifies;
    if (!in_place) tile = load_tile(team, base, bytes, 0);
    if (payload_bytes == 0) {
      mirror = nullptr;
    } else {
      const Tile payload = load_vectors(team, payload_of(frame, entry), payload_bytes);
      team.sync();
      if (!in_place) store_vectors(team, tile, team.scratch.tile, tile_bytes);
      store_vectors(team, payload, team.scratch.payload, payload_bytes);
      team.sync();
      fault = apply_delta(team, entry, in_place ? output : team.scratch.tile, bytes);
      tile = load_vectors(team, team.scratch.tile, in_place ? 0 : tile_bytes);
    }
    if (in_place) return fault;
  }
  if (fault == Fault::none && work.verifies) {
    truncate_tile(team, tile, bytes);
    fault = check_checksum(frame.data, frame.frame_bytes, work.bytes, index,
                           checksum_of(team, tile, work.bytes, index));
  }
  if (fault != Fault::none) return fault;
  store_tile(team, tile, output, bytes, 0);
  if (mirror != nullptr) store_vectors(team, tile, mirror, bytes);
  return Fault::none;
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
  const u32 bytes = bytes_in_tile(work.bytes, index);
  const u8* const base_tile = work.base_of(index);
  u8* const mirror = work.mirror_of(index);
  const bool codes = work.base_use != BaseUse::digests;
  if (codes && job.operands[0].is_frame()) {
    const Operand frame = job.operands[0];
    const auto* data = static_cast<const u8*>(__builtin_assume_aligned(frame.data, frame_unit));
    const Fault fault =
        index == 0 ? check_header(data, frame.frame_bytes, work.bytes) : Fault::none;
    return {fault != Fault::none ? fault
                                 : decode_onto(team, work, frame, base_tile, mirror, index)};
  }

  const Tile base = base_tile != nullptr ? load_tile(team, base_tile, bytes, 0) : Tile{};
  const Tile tile = codes ? load_tile(team, job.operands[0].data, work.bytes, index) : Tile{};
  ListedDigests listed;
  for (u32 i = (codes ? 1 : 0) + team.thread; i < job.operand_count; i += team_threads)
    listed.add(job.operands[i], index);
  // Either way the team passes a barrier, and is done with the copies of its last tile.
  bool has_base = base_tile != nullptr;
  if (mirror != nullptr) {
    if (team.any(!has_base || differ(tile, base))) store_vectors(team, tile, mirror, bytes);
  } else {
    const u64 digest = team.sum(own_hash(team, base, index));
    has_base = !team.any(!has_base || !listed.all_are(digest)) && digest != no_digest;
    if (!codes) {
      if (team.thread != 0) return {};
      as<u64>(job.frames[0] + index * sizeof(u64)) = has_base ? digest : no_digest;
      return {.frame_bytes = index == 0 ? digest_list_bytes(work.bytes) : 0};
    }
  }
  store_vectors(team, tile, copies.tile, tile_bytes);
  store_vectors(team, base, copies.base, tile_bytes);
  team.sync();

  if (work.output != nullptr) store_tile(team, tile, work.output, work.bytes, index);
  const u32 gap = write_checksums<true>(team, work, tile, index, job.frames, job.frame_count);
  const TilePair pair{copies.tile, copies.base, bytes, has_base};
  const EncodedTile encoded =
      encode_pair(team, work, DeltaRules::of(work.type, candidates_for(work)), pair,
                  FrameCursor(job.cursor, work.bytes, gap, job.payload_alignment));
#pragma unroll 1
  for (u32 i = 0; i < job.frame_count; ++i)
    write_tile(team, encoded, job.frames[i], work.bytes, index);
  return {.is_new_delta = encoded.entry.scheme == Scheme::delta,
          .frame_bytes = encoded.frame_bytes};
}

}  // namespace venturi::codec::gpu
