// A rank's mailboxes on the device-paced links, connected to those of its peers.
//
//   p2p  the inbox is device memory, which the peer's GPU writes
//   shm  the inbox is shared host memory, which the peer writes
//   ucx  each rank has an inbox and an outbox in its own host memory, and threads move the slots
//
// A rank's loops are one more mailbox in its own host memory.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/device.hpp"
#include "pipeline/engine/endpoint.hpp"
#include "pipeline/transport/bootstrap.hpp"
#include "pipeline/transport/ipc/segment.hpp"
#include "pipeline/transport/ucx/ucx.hpp"

namespace venturi::engine {

/// The mailboxes that a rank with these routes keeps for its peers.
size_t mailboxes_needed(std::span<const Route> routes, int rank);

/// A rank's staging, its executor's own memory included.
size_t footprint(const Geometry& geometry, size_t mailboxes, bool has_gpu);

/// What a communicator does for a program that was written for NCCL. By default it does neither.
struct FabricSettings {
  bool holds_stream = false;  ///< See Endpoint.
  BacklogLimits backlog_bytes{};
};

/// A communicator's kernels in one graph.
struct GraphCalls {
  std::shared_ptr<Activity> activity;
  std::atomic<u64> kernels = 0;

  /// What Connections::begin_call() does, for all of them. It makes no call to CUDA.
  void begin() const;
};

class Connections {
 public:
  /// Collective. `routes` is by rank, and `ucx` has those of that link. With a
  /// `device`, which must be current, that GPU can address the mailboxes. It can throw
  /// PeerWritesLost.
  Connections(Bootstrap& bootstrap, const Geometry& geometry, const Options& options,
              const FabricSettings& settings, std::vector<Route> routes, int device, UcxRoutes ucx,
              Timeline& timeline);

  /// No executor may still be running.
  ~Connections() { depart(); }
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;

  /// The state in which an executor starts.
  [[nodiscard]] Endpoint endpoint() const { return endpoint_; }

  /// The number that begin_call() will return.
  [[nodiscard]] u64 next_call() const { return activity_->begun_calls + 1; }

  [[nodiscard]] bool has_finished(u64 call) const {
    return load_acquire(status().finished_calls) >= call;
  }

  /// Keeps the UCX threads polling until the executor reports the returned call as over.
  u64 begin_call();

  /// Null if no thread has to be told of a graph's launches.
  [[nodiscard]] std::shared_ptr<GraphCalls> new_graph() const;

  /// Sends what is left in the outboxes, and tells the peers that this rank has gone.
  void depart();

  // For a process that exits. They need no CUDA.
  void drain();              ///< Sends what is left in the outboxes.
  void rest(bool for_good);  ///< See UcxTransport.

  /// Whether calls are to record their steps.
  [[nodiscard]] bool is_traced() const { return timeline_.is_recording(); }

  /// Adds the steps that were recorded since the last time to the timeline. No call may be running.
  void collect_steps(u64 clock_offset);

  // Any thread may call these.
  void request_abort() { store_relaxed(status().abort_requested, 1); }
  [[nodiscard]] std::optional<Error> failure() const;
  [[nodiscard]] Traffic traffic() const;
  [[nodiscard]] size_t staging_bytes() const;

 private:
  [[nodiscard]] StatusPage& status() const {
    return *reinterpret_cast<StatusPage*>(private_->data());
  }
  [[nodiscard]] size_t peers_on(LinkKind link) const;
  [[nodiscard]] Mailbox* mailbox_at(u8* first, size_t index) const;
  void allocate();
  void attach_peers(Bootstrap& bootstrap);
  void probe_peers(Bootstrap& bootstrap);
  void start_ucx(Bootstrap& bootstrap, UcxRoutes ucx, double timeout_seconds,
                 const BacklogLimits& backlog_bytes);

  std::vector<Route> routes_;
  int device_;
  Timeline& timeline_;
  u64 collected_steps_ = 0;
  bool departed_ = false;
  Endpoint endpoint_;
  std::shared_ptr<Activity> activity_ = std::make_shared<Activity>();
  /// Not from CUDA, which takes its memory away at a reset or at exit, while the UCX threads run.
  std::unique_ptr<Segment> private_;  ///< The status, the ucx link's mailboxes, and the loops.
  std::unique_ptr<Segment> p2p_inboxes_;
  std::unique_ptr<Segment> shm_inboxes_;
  std::vector<std::shared_ptr<u8>> attached_;
  std::unique_ptr<UcxTransport> transport_;
};

}  // namespace venturi::engine
