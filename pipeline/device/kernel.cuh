// The resident kernel. One team of the first block to arrive drives the lanes, and all the others
// work on the tiles of the steps that those post. A block fills an SM.
#pragma once

#include "codec/gpu/accumulator.cuh"
#include "pipeline/device/driver.cuh"

namespace venturi::device {

using codec::team_threads;
using codec::gpu::Team;

struct KernelArguments {
  static constexpr size_t inline_words = 256;

  Workspace* workspace;
  bool program_is_inline;
  alignas(16) u64 program[inline_words];
};

struct TeamMemory {
  codec::gpu::TeamScratch scratch;
  Step step;  ///< A copy of the one that the team last worked on.
  Claim claim;
  bool is_beside_lanes;  ///< On their SM.
};

__device__ __forceinline__ u32 teams_in_grid() { return gridDim.x * (blockDim.x / team_threads); }

using Kernel = void (*)(KernelArguments);

// In files of their own, so that they compile side by side.
Kernel moving_kernel(bool all_schemes);
Kernel reducing_kernel(bool all_schemes);

template <bool Reduces, bool AllSchemes>
__device__ __forceinline__ void run_tile(Team& team, codec::Habit& habit, const Step& step,
                                         QueueEntry& entry, u32 index) {
  using namespace codec::gpu;
  const codec::Work& work = step.work;
  const u32 bytes = codec::bytes_in_tile(work.bytes, index);
  Tile tile{};
  codec::Fault fault;
  if constexpr (Reduces) {
    fault = reduce_tile<AllSchemes, Accumulator<1, 4>>(
        team, work, step.operand_count, step.operands, entry.step.factors, index, tile);
  } else {
    fault = read_operand<AllSchemes>(team, work, step.operands[0], index, tile);
  }
  if (fault != codec::Fault::none) {
    entry.step.fault = fault;
  } else if (work.output != nullptr) {
    store_tile(team, tile, work.output + u64{index} * codec::tile_bytes, bytes);
  }
  if (step.frame_count == 0) return;
  const u32 gap =
      write_checksums<AllSchemes>(team, work, tile, index, step.frames, step.frame_count);
  const EncodedTile encoded = encode_tile<AllSchemes>(
      team, habit, work, tile, bytes,
      FrameCursor(&entry.frame_cursor, work.bytes, gap, step.payload_alignment));
  for (u32 i = 0; i < step.frame_count; ++i) {
    write_tile(team, encoded, step.frames[i], work.bytes, index);
  }
  if (encoded.frame_bytes != 0) entry.step.frame_bytes = encoded.frame_bytes;
}

/// The decoding that follows finds the payloads in the cache. Inlined, it would take registers.
inline __device__ __noinline__ void forward_tiles(Team team, const Step& step, const Claim& claim) {
#pragma unroll 1
  for (u32 tile = 0; tile < claim.tiles; ++tile) {
    const u32 index = claim.first_tile + tile;
    forward_tile(team, step.operands[0], step.work.bytes, index, step.frames, step.forward_count);
    if (step.work.verifies)
      forward_checksum(team, step.operands[0], step.work.bytes, index, step.frames,
                       step.forward_count);
  }
}

template <bool Reduces, bool AllSchemes>
__device__ __forceinline__ void work_on_tiles(Team& team, TeamMemory& memory,
                                              Workspace& workspace) {
  constexpr u32 copied_vectors = offsetof(Step, factors) / sizeof(uint4);
  static_assert(copied_vectors <= team_threads && offsetof(Step, factors) % sizeof(uint4) == 0);
  codec::Habit habit;
  for (u64 copied_step = ~u64{0};;) {
    if (team.thread == 0) {
      const bool steps_aside =
          memory.is_beside_lanes &&
          load_relaxed<Scope::device>(workspace.arrivals) >= blocks_that_spare_one;
      memory.claim = steps_aside ? Claim{} : claim_tiles(workspace, teams_in_grid());
    }
    team.sync();
    const Claim& claim = memory.claim;
    if (claim.tiles == 0) return;
    QueueEntry& entry = workspace.entries[claim.step % queue_entries];
    if (claim.step != copied_step) {
      copied_step = claim.step;
      if (team.thread < copied_vectors) {
        reinterpret_cast<uint4*>(&memory.step)[team.thread] =
            reinterpret_cast<const uint4*>(&entry.step)[team.thread];
      }
      team.sync();
    }
    if (memory.step.forward_count > 0) forward_tiles(team, memory.step, claim);
#pragma unroll 1
    for (u32 tile = 0; tile < claim.tiles; ++tile) {
      run_tile<Reduces, AllSchemes>(team, habit, memory.step, entry, claim.first_tile + tile);
    }
    const u32 tiles = claim.tiles;
    team.sync();
    // In another warp than the next claim, so that their waits overlap.
    if (team.thread == codec::warp_threads) finish_tiles(entry, tiles);
  }
}

template <bool Reduces, bool AllSchemes>
__global__ __launch_bounds__(max_teams_per_block(Reduces, AllSchemes) * team_threads,
                             1) void resident(const __grid_constant__ KernelArguments arguments) {
  extern __shared__ uint4 shared_memory[];
  // The shuffle tells the compiler that a warp has one value, which saves each thread registers.
  const u32 team_index = __shfl_sync(codec::gpu::all_lanes, threadIdx.x / team_threads, 0);
  TeamMemory& memory = reinterpret_cast<TeamMemory*>(shared_memory)[team_index];
  // A team's first warp has the most to do, and a block's warps go to the SM's four schedulers in
  // turn. So each team starts at another of its warps.
  const u32 thread = (threadIdx.x + team_index * codec::warp_threads) % team_threads;
  Team team(memory.scratch, thread, team_index);
  Workspace& workspace = *arguments.workspace;

  const bool first_to_arrive =
      __syncthreads_or(threadIdx.x == 0 && add_relaxed(workspace.arrivals, 1) == 0) != 0;
  if (team.thread == 0) memory.is_beside_lanes = first_to_arrive;
  if (first_to_arrive && team_index == 0) {
    const u64* words = arguments.program_is_inline ? arguments.program : workspace.program;
    drive_lanes(team, workspace, *reinterpret_cast<const Program*>(words));
  } else {
    work_on_tiles<Reduces, AllSchemes>(team, memory, workspace);
  }
  if (team.thread == 0) leave_queue(workspace, teams_in_grid());
}

}  // namespace venturi::device
