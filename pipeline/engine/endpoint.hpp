// A rank's state on its links. It lives in memory, never in a kernel's arguments, so a
// graph that is replayed goes on from wherever the last call stopped.
#pragma once

#include "codec/job.hpp"
#include "pipeline/engine/mailbox.hpp"
#include "pipeline/engine/traffic.hpp"

namespace venturi::engine {

class History;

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
  u64 headed = first_sequence;  ///< A producer has written the headers up to here.
  u64 finished = first_sequence;
  u64 limit = first_sequence;  ///< How far `started` may go, as last seen in the ring's counters.
};

/// One direction between this rank and another.
struct Connection {
  Mailbox* mailbox = nullptr;  ///< Null if the two have no rings.
  u8* frames = nullptr;        ///< If the geometry has them apart.
  RingEnd ends[channel_count];
};

struct Peer {
  Connection in;
  Connection out;
  Route route;
};

/// One end of a ring, with all that it takes to use it.
struct Ring {
  Connection& connection;
  Channel channel;
  const Geometry& geometry;

  [[nodiscard]] VENTURI_SHARED RingEnd& end() const {
    return connection.ends[static_cast<size_t>(channel)];
  }
  [[nodiscard]] VENTURI_SHARED RingCounters& counters() const {
    return connection.mailbox->ring(channel);
  }
  [[nodiscard]] VENTURI_SHARED SlotHeader& header(u64 sequence) const {
    return *reinterpret_cast<SlotHeader*>(connection.mailbox->slot(channel, sequence, geometry));
  }
  [[nodiscard]] VENTURI_SHARED u8* frame(u64 sequence) const {
    return geometry.has_frames_apart ? connection.frames + geometry.slot_offset(channel, sequence)
                                     : connection.mailbox->slot(channel, sequence, geometry) +
                                           Geometry::slot_header_bytes;
  }
};

/// Only the executor touches it. Its pointers are those that the executor's processor uses. A Peer
/// for each of Geometry::peers() follows it in memory.
struct Endpoint {
  Geometry geometry;
  Codec codec{};
  u32 payload_alignment = codec::frame_unit;
  u64 timeout_ns = 0;          ///< 0 waits for ever.
  bool holds_stream = false;   ///< See Policies.
  bool keeps_history = false;  ///< All ranks do. Otherwise a history only counts repeats.
  History* history = nullptr;
  StatusPage* status = nullptr;

  u64 failures = 0;  ///< The lane that makes it 1 reports its failure.
  u64 last_progress_ns = 0;
  u64 finished_tasks = 0;  ///< Of this call's collectives, for fences.
  u64 recorded_steps = 0;
  u64 finished_replays = 0;
  Traffic traffic;

  static VENTURI_SHARED size_t bytes_for(size_t peers) {
    return sizeof(Endpoint) + peers * sizeof(Peer);
  }

  /// Both directions of a loop are one mailbox.
  [[nodiscard]] VENTURI_SHARED Peer& peer(int rank) {
    return reinterpret_cast<Peer*>(this + 1)[rank];
  }

  [[nodiscard]] VENTURI_SHARED Ring ring(RingId id, bool taking) {
    return {taking ? peer(id.peer).in : peer(id.peer).out, id.channel, geometry};
  }

  VENTURI_SHARED void record(const StepRecord& step) {
    status->records[add_relaxed(recorded_steps, 1) % StatusPage::kept_records] = step;
  }

  /// Tells the host that a call is over. `call` is its number.
  VENTURI_SHARED void report(u64 call) {
    store_relaxed<Scope::device>(finished_tasks, 0);
    status->traffic.write(traffic);
    store_relaxed(status->recorded_steps, load_relaxed<Scope::device>(recorded_steps));
    if (call == replayed_call) {
      store_release(status->finished_replays, ++finished_replays);
    } else {
      store_release(status->finished_calls, call);
    }
  }

  /// Stops this rank for good, and tells the host and every neighbour why. One that waits for it
  /// then fails in turn, with the same notice.
  VENTURI_SHARED void fail(const Failure& failure) {
    if (add_relaxed(failures, 1) != 0) return;
    status->notice.post(failure);
    for (int rank = 0; rank < geometry.ranks; ++rank) {
      Mailbox* const outbox = peer(rank).out.mailbox;
      if (rank != geometry.rank && outbox != nullptr) outbox->notice.post(failure);
    }
  }

  [[nodiscard]] VENTURI_SHARED bool has_failed() const {
    return load_relaxed<Scope::device>(failures) != 0;
  }

  VENTURI_SHARED void note_progress(u64 now) {
    store_relaxed<Scope::device>(last_progress_ns, now);
  }

  [[nodiscard]] VENTURI_SHARED u64 waited_ns(u64 now) const {
    const u64 since = load_relaxed<Scope::device>(last_progress_ns);
    return now > since ? now - since : 0;
  }

  [[nodiscard]] VENTURI_SHARED bool is_overdue(u64 now) const {
    return timeout_ns != 0 && waited_ns(now) > timeout_ns;
  }

  /// Fails if there was an abort, or if the peer of `wait` will never come. If that has left,
  /// `is_hopeless` says whether what it did before leaves the wait unanswered.
  template <class IsHopeless>
  VENTURI_SHARED void watch(Failure wait, u64 now, const IsHopeless& is_hopeless) {
    if (load_relaxed(status->abort_requested) != 0)
      return fail({Failure::Kind::aborted, geometry.rank});
    // Behind a loop is another lane of this rank, which knows the peer to blame.
    if (wait.peer == nobody || geometry.is_loop(wait.peer)) return;
    const Notice& notice = peer(wait.peer).in.mailbox->notice;
    if (notice.is_posted() && is_hopeless()) {
      wait.kind = notice.failure.kind;
      const bool only_left = notice.failure.peer == nobody && wait.kind >= Failure::Kind::departed;
      return fail(only_left ? wait : notice.failure);
    }
    wait.kind = Failure::Kind::timeout;
    if (is_overdue(now)) fail(wait);
  }
};

}  // namespace venturi::engine
