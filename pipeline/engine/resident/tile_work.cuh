// What a team of the resident kernel does with one tile of a step.
#pragma once

#include "codec/gpu/accumulator.cuh"
#include "codec/gpu/delta.cuh"
#include "pipeline/engine/resident/step_queue.cuh"

namespace venturi::engine {

using codec::gpu::Team;
using codec::gpu::TileCopies;

__device__ __forceinline__ void put_in_buffer(const Team& team, const Step& step, QueueEntry& entry,
                                              u32 index, const codec::gpu::Tile& tile,
                                              codec::Fault fault) {
  const codec::Work& work = step.work;
  if (fault != codec::Fault::none) {
    entry.step.fault = fault;
  } else if (work.output != nullptr) {
    store_tile(team, tile, work.output, work.bytes, index);
  }
}

template <bool AllSchemes>
__device__ __forceinline__ void put_in_frames(Team& team, codec::LastChoice& last_choice,
                                              const Step& step, QueueEntry& entry, u32 index,
                                              const codec::gpu::Tile& tile) {
  using namespace codec::gpu;
  if (step.frame_count == 0) return;
  const codec::Work& work = step.work;
  const u32 gap =
      write_checksums<AllSchemes>(team, work, tile, index, step.frames, step.frame_count);
  const EncodedTile encoded = encode_tile<AllSchemes>(
      team, last_choice, work, tile, codec::bytes_in_tile(work.bytes, index),
      FrameCursor(&entry.frame_cursor, work.bytes, gap, step.payload_alignment));
  for (u32 i = 0; i < step.frame_count; ++i) {
    write_tile(team, encoded, step.frames[i], work.bytes, index);
  }
  if (encoded.frame_bytes != 0) entry.step.frame_bytes = encoded.frame_bytes;
}

template <bool AllSchemes>
__device__ __forceinline__ void run_tile(Team& team, codec::LastChoice& last_choice,
                                         const Step& step, QueueEntry& entry, u32 index) {
  using namespace codec::gpu;
  Tile tile;
  const codec::Fault fault = reduce_tile<AllSchemes>(
      team, step.work, step.operand_count, step.operands, entry.step.factors, index, tile);
  put_in_buffer(team, step, entry, index, tile, fault);
  put_in_frames<AllSchemes>(team, last_choice, step, entry, index, tile);
}

__device__ __forceinline__ void count_delta(const Team& team, const Step& step, QueueEntry& entry,
                                            u32 index) {
  if (team.thread == 0)
    codec::gpu::add_to(&entry.step.delta_bytes, codec::bytes_in_tile(step.work.bytes, index));
}

__device__ __forceinline__ void run_tile_with_base(Team& team, TileCopies& copies, const Step& step,
                                                   QueueEntry& entry, u32 index) {
  const codec::gpu::TileOutcome outcome =
      run_delta_tile(team, copies,
                     {step.work, step.operands, step.operand_count, step.frames, step.frame_count,
                      &entry.frame_cursor, step.payload_alignment},
                     index);
  if (outcome.fault != codec::Fault::none) entry.step.fault = outcome.fault;
  if (outcome.frame_bytes != 0) entry.step.frame_bytes = outcome.frame_bytes;
  if (outcome.is_new_delta) count_delta(team, step, entry, index);
}

/// The decoding that follows finds the payloads in the cache. Inlined, it would take registers.
template <bool Deltas>
__device__ __noinline__ void forward_tiles(Team team, const Step& step, QueueEntry& entry,
                                           const Claim& claim) {
#pragma unroll 1
  for (u32 tile = 0; tile < claim.tiles; ++tile) {
    const u32 index = claim.first_tile + tile;
    if (codec::gpu::forward_tile<Deltas>(team, step.operands[0], step.work.bytes, index,
                                         step.frames, step.forward_count)) {
      count_delta(team, step, entry, index);
    }
    if (step.work.verifies)
      forward_checksum(team, step.operands[0], step.work.bytes, index, step.frames,
                       step.forward_count);
  }
}

}  // namespace venturi::engine
