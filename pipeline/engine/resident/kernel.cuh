// The resident kernel. One team of the first block to arrive drives the lanes, and all the others
// work on the tiles of the steps that those post. A block fills an SM.
#pragma once

#include "base/kernels.hpp"
#include "pipeline/engine/resident/driver.cuh"
#include "pipeline/engine/resident/stay.cuh"
#include "pipeline/engine/resident/tile_work.cuh"

namespace venturi::engine {

using codec::team_threads;

struct KernelArguments {
  static constexpr size_t inline_words = 256;

  Workspace* workspace;
  const u64* long_program;  ///< Null if the program is the one below.
  /// With deltas, so many teams of a block have room for TileCopies, and only those work on tiles.
  /// They are the last ones.
  u32 tile_copies;
  alignas(16) u64 program[inline_words];
};

struct TeamMemory {
  codec::gpu::TeamScratch scratch;
  Step step;  ///< A copy of the one that the team last worked on.
  Claim claim;
  Stay stay;             ///< The block's is that of its first team.
  bool is_beside_lanes;  ///< On their SM.
};

__device__ __forceinline__ TeamMemory& memory_of_team(u32 index) {
  extern __shared__ TeamMemory teams[];
  return teams[index];
}

/// Counted from the block's last team.
__device__ __forceinline__ TileCopies& copies_of_team(u32 index) {
  return reinterpret_cast<TileCopies*>(&memory_of_team(blockDim.x / team_threads))[index];
}

__device__ __forceinline__ u32 teams_in_grid() { return gridDim.x * (blockDim.x / team_threads); }

using Kernel = void (*)(KernelArguments);

// In files of their own, so that they compile side by side.
VENTURI_KERNELS_API Kernel float_kernel();
VENTURI_KERNELS_API Kernel full_kernel();  ///< With all the schemes.
VENTURI_KERNELS_API Kernel delta_kernel();

/// By a team's first warp, up to the factors. All loads come before the stores, so they overlap.
__device__ __forceinline__ void copy_step(const Team& team, Step& to, const Step& from) {
  static_assert(offsetof(Step, factors) % sizeof(uint4) == 0);
  constexpr u32 vectors = offsetof(Step, factors) / sizeof(uint4);
  constexpr u32 rounds = ceil_div(vectors, codec::warp_threads);
  uint4 held[rounds];
#pragma unroll
  for (u32 i = 0; i < rounds; ++i) {
    const u32 vector = i * codec::warp_threads + team.thread;
    held[i] = reinterpret_cast<const uint4*>(&from)[min(vector, vectors - 1)];
  }
#pragma unroll
  for (u32 i = 0; i < rounds; ++i) {
    const u32 vector = i * codec::warp_threads + team.thread;
    if (vector < vectors) reinterpret_cast<uint4*>(&to)[vector] = held[i];
  }
}

__device__ __forceinline__ bool steps_aside(const TeamMemory& memory, const Workspace& workspace) {
  return memory.is_beside_lanes &&
         load_relaxed<Scope::device>(workspace.arrivals) >= blocks_that_spare_one;
}

/// For one thread of a team that has found no tiles. Returns whether it is to look again. Not
/// inlined, or it would take registers from the codec.
inline __device__ __noinline__ bool rest(TeamMemory& memory, Workspace& workspace) {
  if (steps_aside(memory, workspace)) {
    // Once a block has left, the others may follow.
    while (load_relaxed<Scope::device>(workspace.departures) == 0) __nanosleep(1000);
    memory.is_beside_lanes = false;
  }
  Stay& stay = memory_of_team(0).stay;
  if (load_relaxed<Scope::device>(workspace.lanes_done) == 0 && stay.is_granted(workspace.budget) &&
      await_tiles(workspace)) {
    return true;
  }
  stay.close(workspace.budget);
  return false;
}

/// Called by a team's first warp. Leaves a claim in the team's memory, and a copy of its step.
__device__ __forceinline__ void fetch_work(const Team& team, TeamMemory& memory,
                                           Workspace& workspace) {
  bool is_new_step = false;
  if (team.thread == 0) {
    const u64 last = memory.claim.posting;
    do {
      memory.claim =
          steps_aside(memory, workspace) ? Claim{} : claim_tiles(workspace, teams_in_grid(), last);
    } while (memory.claim.tiles == 0 && rest(memory, workspace));
    is_new_step = memory.claim.tiles > 0 && memory.claim.posting != last;
  }
  Team::sync_warp();
  if (!__any_sync(codec::gpu::all_lanes, is_new_step)) return;
  copy_step(team, memory.step, workspace.entries[memory.claim.step() % queue_entries].step);
}

template <Repertoire R>
__device__ __forceinline__ void work_on_tiles(Team& team, TeamMemory& memory, TileCopies& copies,
                                              Workspace& workspace) {
  constexpr bool deltas = R == Repertoire::deltas;
  codec::LastChoice last_choice;
  if (team.thread == 0) memory.claim = {};
  for (;;) {
    if (team.in_first_warp()) fetch_work(team, memory, workspace);
    team.sync();
    const Claim& claim = memory.claim;
    if (claim.tiles == 0) return;
    QueueEntry& entry = workspace.entries[claim.step() % queue_entries];
    if (memory.step.forward_count > 0) forward_tiles<deltas>(team, memory.step, entry, claim);
#pragma unroll 1
    for (u32 tile = memory.step.only_forwards() ? claim.tiles : 0; tile < claim.tiles; ++tile) {
      team.refresh();
      const u32 index = claim.first_tile + tile;
      if (deltas && memory.step.work.base_use != codec::BaseUse::none) {
        run_tile_with_base(team, copies, memory.step, entry, index);
      } else {
        run_tile<R != Repertoire::floats>(team, last_choice, memory.step, entry, index);
      }
    }
    const u32 tiles = claim.tiles;
    team.sync();
    // In another warp than the next claim, so that their waits overlap.
    if (team.thread == codec::warp_threads) finish_tiles(entry, tiles);
  }
}

template <Repertoire R>
__global__ __launch_bounds__(max_teams_per_block(R) * team_threads,
                             1) void resident(const __grid_constant__ KernelArguments arguments) {
  // The shuffle tells the compiler that a warp has one value, which saves each thread registers.
  const u32 team_index = __shfl_sync(codec::gpu::all_lanes, threadIdx.x / team_threads, 0);
  TeamMemory& memory = memory_of_team(team_index);
  // A team's first warp has the most to do, and a block's warps go to the SM's four schedulers in
  // turn. So each team starts at another of its warps.
  const u32 thread = (threadIdx.x + team_index * codec::warp_threads) % team_threads;
  Team team(memory.scratch, thread, team_index);
  Workspace& workspace = *arguments.workspace;

  bool is_first = false;
  if (threadIdx.x == 0) {
    is_first = add_relaxed(workspace.arrivals, 1) == 0;
    memory.stay.open(is_first);
  }
  const bool first_to_arrive = __syncthreads_or(is_first) != 0;
  if (team.thread == 0) memory.is_beside_lanes = first_to_arrive;
  if (first_to_arrive && team_index == 0) {
    const u64* words =
        arguments.long_program != nullptr ? arguments.long_program : arguments.program;
    drive_lanes(team, workspace, *reinterpret_cast<const Program*>(words));
  } else if (const u32 from_last = blockDim.x / team_threads - 1 - team_index;
             R != Repertoire::deltas || from_last < arguments.tile_copies) {
    work_on_tiles<R>(team, memory, copies_of_team(from_last), workspace);
  }
  if (team.thread == 0) leave_queue(workspace, teams_in_grid());
}

}  // namespace venturi::engine
