// The team of the resident kernel that drives the lanes, a thread each.
#pragma once

#include "pipeline/engine/resident/step_queue.cuh"

namespace venturi::engine {

/// Where the lanes' state is while the kernel runs. Every acquire empties the SM's cache, so the
/// lanes and the endpoint are kept in the team's idle scratch if they fit.
class DriverState {
 public:
  __device__ DriverState(codec::gpu::Team& team, Workspace& workspace, const Program& program)
      : free_entries(reinterpret_cast<FreeEntries&>(team.scratch)),
        lanes(workspace.lanes),
        endpoint(program.member.endpoint),
        team_(team),
        program_(program) {
    free_entries.open(team, workspace);
    auto* const scratch = reinterpret_cast<u8*>(&free_entries + 1);
    constexpr size_t room = sizeof(team.scratch) - sizeof(FreeEntries);
    const size_t lane_bytes = program.lane_count * sizeof(Lane);
    if (program.lane_count == 0 || lane_bytes > room) return;
    lanes = reinterpret_cast<Lane*>(scratch);
    if (lane_bytes + endpoint_bytes() > room) return;
    endpoint = reinterpret_cast<Endpoint*>(scratch + lane_bytes);
    copy_endpoint(endpoint, program.member.endpoint);
  }

  /// After a barrier, once the lanes are done.
  __device__ void write_back() const {
    if (endpoint != program_.member.endpoint) copy_endpoint(program_.member.endpoint, endpoint);
  }

  FreeEntries& free_entries;
  Lane* lanes;
  Endpoint* endpoint;

 private:
  __device__ size_t endpoint_bytes() const { return Endpoint::bytes_for(program_.member.peers); }

  __device__ void copy_endpoint(Endpoint* to, const Endpoint* from) const {
    for (u32 i = team_.thread; i < endpoint_bytes() / sizeof(u64); i += codec::team_threads) {
      reinterpret_cast<u64*>(to)[i] = reinterpret_cast<const u64*>(from)[i];
    }
  }

  const codec::gpu::Team& team_;
  const Program& program_;
};

/// Keeps the work behind this kernel from seeing data that was not delivered.
inline __device__ void hold_stream_after_failure(const Endpoint& endpoint) {
  if (!endpoint.holds_stream || !endpoint.has_failed()) return;
  while (load_relaxed(endpoint.status->abort_requested) == 0) __nanosleep(100'000);
}

/// Not inlined, or it would take registers from the codec.
inline __device__ __noinline__ void drive_lanes(codec::gpu::Team team, Workspace& workspace,
                                                const Program& program) {
  const DriverState state(team, workspace, program);
  team.sync();
  QueueEngine engine(workspace, state.free_entries);
  // Neighbouring lanes go to different warps, which do not wait for each other's loads.
  const u32 first = team.lane() * codec::gpu::team_warps + team.warp();
  for (u32 i = first; i < program.lane_count; i += codec::team_threads) {
    state.lanes[i] = Lane(program, i, *state.endpoint, engine.now_ns());
  }
  for (bool pending = true; pending;) {
    pending = false;
    for (u32 i = first; i < program.lane_count; i += codec::team_threads) {
      Lane& lane = state.lanes[i];
      if (lane.done()) continue;
      lane.advance(engine);
      pending = true;
    }
    // The warp goes round together, so that none of its threads can starve the others.
    pending = __any_sync(codec::gpu::all_lanes, pending);
  }
  team.sync();
  if (team.thread == 0) {
    store_relaxed<Scope::device>(workspace.lanes_done, 1);
    workspace.first_step = state.free_entries.next_step;
    state.endpoint->report(program.member.call);
    hold_stream_after_failure(*state.endpoint);
  }
  team.sync();
  state.write_back();
}

}  // namespace venturi::engine
