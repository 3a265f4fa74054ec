// Hands steps from the lanes' threads to the teams that work on tiles.
//
// Steps are numbered, and step n uses entry n % queue_entries. A team draws a *ticket*, which is a
// step's number above that of one or two of its tiles, and waits for that step to be posted. Only
// steps that can run are posted, so a team never waits for another rank, and no block needs another
// to be resident. A team that has waited long gives its ticket back, so that its block can leave.
//
// Posting is a release and a team's look at it an acquire, and a team counts its tiles with a
// release that the lane reads with an acquire. With the team's barriers, that orders every access
// to a slot between the lane's two accesses to the ring's counters.
#pragma once

#include "base/gpu_clock.cuh"
#include "codec/gpu/team.cuh"
#include "pipeline/engine/resident/tuning.hpp"
#include "pipeline/engine/resident/workspace.hpp"

namespace venturi::engine {

inline constexpr u32 ticket_bits = 20;
inline constexpr u64 ticket_mask = (u64{1} << ticket_bits) - 1;

/// Which entries are free. Only the lanes need it, so it is in their shared memory.
struct FreeEntries {
  u64 next_step;
  u64 free_for[queue_entries];  ///< The number of the step that may have each entry next.

  /// A kernel leaves all entries free. A barrier must follow.
  __device__ void open(const codec::gpu::Team& team, const Workspace& workspace) {
    static_assert(queue_entries == codec::team_threads);
    const u64 step = workspace.first_step + team.thread;
    free_for[step % queue_entries] = step;
    if (team.thread == 0) next_step = step;
  }
};

/// The lanes' side: the Engine of lane.hpp.
class QueueEngine {
 public:
  static constexpr bool queues_steps = true;

  __device__ QueueEngine(Workspace& workspace, FreeEntries& free_entries)
      : entries_(workspace.entries), free_(free_entries) {}

  __device__ Step* acquire(const FlatStage& /*stage*/) {
    number_ = load_relaxed<Scope::device>(free_.next_step);
    const u64 index = number_ % queue_entries;
    if (load_acquire<Scope::device>(free_.free_for[index]) != number_) return nullptr;
    u64 expected = number_;
    const bool won =
        SharedWord<Scope::device>(free_.next_step)
            .compare_exchange_strong(expected, number_ + 1, orders::memory_order_relaxed);
    return won ? &entries_[index].step : nullptr;
  }

  __device__ void submit(Step& step) const {
    QueueEntry& entry = entry_of(step);
    store_relaxed<Scope::device>(entry.finished_tiles, 0);
    store_release<Scope::device>(entry.posting,
                                 (number_ + 1) << ticket_bits | codec::tile_count(step.work.bytes));
  }

  __device__ static bool is_done(Step& step) {
    return has_reached<Scope::device>(entry_of(step).finished_tiles,
                                      codec::tile_count(step.work.bytes));
  }

  __device__ void recycle(Step& step, const Release& release) const {
    u64& free_for = free_.free_for[&entry_of(step) - entries_];
    release.store<Scope::device>(free_for, load_relaxed<Scope::device>(free_for) + queue_entries);
  }

  __device__ static u64 now_ns() { return gpu_clock_ns(); }

 private:
  __device__ static QueueEntry& entry_of(Step& step) { return reinterpret_cast<QueueEntry&>(step); }

  QueueEntry* entries_;
  FreeEntries& free_;
  u64 number_ = 0;  ///< Of the step between acquire() and submit().
};

struct Claim {
  u64 posting;  ///< Of its step.
  u32 first_tile;
  u32 tiles;  ///< 0 if there are none for now.

  [[nodiscard]] __device__ u64 step() const { return (posting >> ticket_bits) - 1; }
};

/// Only the last ticket can go back, so idle teams unwind in turn. The block that drives the lanes
/// never leaves, and draws the tickets again.
__device__ __forceinline__ bool give_back(Workspace& workspace, u64 ticket) {
  u64 next = ticket + 1;
  return load_relaxed<Scope::device>(workspace.next_ticket) == next &&
         SharedWord<Scope::device>(workspace.next_ticket)
             .compare_exchange_strong(next, ticket, orders::memory_order_relaxed);
}

/// Returns the posting of the ticket's step or of a later one in its entry. It returns 0 if the
/// lanes are done, or if it has given the ticket back.
__device__ __forceinline__ u64 await_posting(Workspace& workspace, u64 ticket) {
  const u64 step = ticket >> ticket_bits;
  const u64& posting = workspace.entries[step % queue_entries].posting;
  const u64 posted = load_acquire<Scope::device>(posting);
  if (posted >> ticket_bits > step) return posted;
  // Waiting with acquires would keep emptying the cache that this SM's busy teams use.
  for (u32 polls = 0; load_relaxed<Scope::device>(posting) >> ticket_bits <= step; ++polls) {
    if (load_relaxed<Scope::device>(workspace.lanes_done) != 0) return 0;
    if (polls >= polls_until_idle && give_back(workspace, ticket)) return 0;
    __nanosleep(100);
  }
  return load_acquire<Scope::device>(posting);
}

/// For a team without a ticket. Returns false if the lanes are done instead.
__device__ __forceinline__ bool await_tiles(const Workspace& workspace) {
  const u64 step = load_relaxed<Scope::device>(workspace.next_ticket) >> ticket_bits;
  const u64& posting = workspace.entries[step % queue_entries].posting;
  for (; load_relaxed<Scope::device>(workspace.lanes_done) == 0; __nanosleep(100)) {
    if (load_relaxed<Scope::device>(posting) >> ticket_bits > step) return true;
  }
  return false;
}

/// The teams' side. Called by one thread of a team, with the posting of its last claim or 0.
__device__ __forceinline__ Claim claim_tiles(Workspace& workspace, u32 teams, u64 last) {
  for (;;) {
    const u64 ticket = codec::gpu::add_to(&workspace.next_ticket, 1);
    const u64 step = ticket >> ticket_bits;
    const auto is_ours = [&](u64 posting) { return posting >> ticket_bits == step + 1; };
    const u64 posted = is_ours(last) ? last : await_posting(workspace, ticket);
    if (posted == 0) return {};
    const auto tiles = static_cast<u32>(posted & ticket_mask);
    // Pairs save claims. A short step, and the end of a long one, are sooner over without.
    const u32 pairs = tiles < 2 * teams ? 0 : (tiles - teams / 2) / 2;
    const auto number = static_cast<u32>(ticket & ticket_mask);
    const u32 first_tile = number + min(number, pairs);
    // If a later step has the entry, ours finished without us, so the ticket was beyond its end.
    if (is_ours(posted) && first_tile < tiles) {
      if (first_tile == 0) workspace.entries[step % queue_entries].step.begin_ns = gpu_clock_ns();
      return {posted, first_tile, number < pairs ? 2U : 1U};
    }
    atomicMax(reinterpret_cast<unsigned long long*>(&workspace.next_ticket), (step + 1)
                                                                                 << ticket_bits);
  }
}

/// Called by one thread of a team, after a barrier.
__device__ __forceinline__ void finish_tiles(QueueEntry& entry, u32 tiles) {
  // Unlike add_release(), this does not wait for the addition.
  cuda::atomic_thread_fence(cuda::std::memory_order_release, cuda::thread_scope_device);
  codec::gpu::add_to(&entry.finished_tiles, tiles);
}

/// Called by one thread of each team as it ends. The last one readies the queue for the next
/// kernel.
__device__ __forceinline__ void leave_queue(Workspace& workspace, u64 teams) {
  const u64 before =
      SharedWord<Scope::device>(workspace.departures).fetch_add(1, orders::memory_order_acq_rel);
  if (before + 1 != teams) return;
  // A ticket has only 44 bits for its step, so the numbers start again long before they could wrap.
  constexpr u64 steps_before_restart = 4096;
  if (workspace.first_step > steps_before_restart) {
    for (QueueEntry& entry : workspace.entries) entry.posting = 0;
    workspace.first_step = 0;
  }
  workspace.next_ticket = workspace.first_step << ticket_bits;
  workspace.arrivals = workspace.departures = workspace.lanes_done = 0;
}

}  // namespace venturi::engine
