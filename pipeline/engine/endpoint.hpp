// A rank's state on the device-paced links. It lives in memory, never in a kernel's arguments, so a
// graph that is replayed goes on from wherever the last call stopped.
#pragma once

#include "base/error.hpp"
#include "codec/job.hpp"
#include "pipeline/engine/batch.hpp"
#include "pipeline/engine/mailbox.hpp"

namespace venturi::engine {

/// A step of a call that is traced, by the executor's clock.
struct StepRecord {
  u64 begin_ns;
  u64 end_ns;
  u32 bytes;
  codec::JobKind kind;
};

/// Stands for the number of a call that is in a graph.
inline constexpr u64 replayed_call = ~u64{0};

/// What an executor and the host's other threads tell each other, in host memory.
struct StatusPage {
  static constexpr u64 kept_records = 2048;

  Notice notice;  ///< This rank's failure.
  u64 abort_requested;
  u64 finished_calls;    ///< The number of the last one that was in no graph.
  u64 finished_replays;  ///< How many kernels of graphs are over.
  Traffic traffic;
  u64 recorded_steps;  ///< Up to the last traced call that is over.
  u64 clock_reading;
  StepRecord records[kept_records];
};

/// One end of a ring. Steps finish in the order in which they start.
struct RingEnd {
  u64 started = first_sequence;
  u64 finished = first_sequence;
  u64 limit = first_sequence;  ///< How far `started` may go, as last seen in the ring's counters.
};

struct PeerEnds {
  Mailbox* inbox = nullptr;
  Mailbox* outbox = nullptr;
  RingEnd taking[channel_count];
  RingEnd putting[channel_count];
  Route route;
};

/// Only the executor touches it. Its pointers are those that the executor's processor uses.
struct Endpoint {
  Geometry geometry;
  Codec codec{};
  u32 payload_alignment = codec::frame_unit;
  u64 timeout_ns = 0;         ///< 0 waits for ever.
  bool holds_stream = false;  ///< After a failure, a kernel ends only at an abort.
  StatusPage* status = nullptr;

  u64 failures = 0;  ///< The lane that makes it 1 reports its failure.
  u64 last_progress_ns = 0;
  u64 finished_tasks = 0;  ///< Of this call's collectives, for fences.
  u64 recorded_steps = 0;
  u64 finished_replays = 0;
  Traffic traffic;
  PeerEnds peers[max_ranks];  ///< The rank's own entry has its loops, in one mailbox.

  VENTURI_SHARED void record(const StepRecord& step) {
    status->records[add_relaxed(recorded_steps, 1) % StatusPage::kept_records] = step;
  }

  /// Tells the host that a call is over. `call` is its number.
  VENTURI_SHARED void report(u64 call) {
    store_relaxed<Scope::device>(finished_tasks, 0);
    status->traffic.write(traffic.read<Scope::device>());
    store_relaxed(status->recorded_steps, load_relaxed<Scope::device>(recorded_steps));
    if (call == replayed_call) {
      store_release(status->finished_replays, ++finished_replays);
    } else {
      store_release(status->finished_calls, call);
    }
  }

  /// Stops this rank for good, and tells the host and every peer why.
  VENTURI_SHARED void fail(const Failure& failure) {
    if (add_relaxed(failures, 1) != 0) return;
    status->notice.post(failure);
    for (int peer = 0; peer < geometry.ranks; ++peer) {
      if (peer != geometry.rank) peers[peer].outbox->notice.post(failure);
    }
  }

  [[nodiscard]] VENTURI_SHARED bool has_failed() const {
    return load_relaxed<Scope::device>(failures) != 0;
  }
};

/// A failure as the error that `rank` reports.
Error to_error(const Failure& failure, int rank);

}  // namespace venturi::engine
