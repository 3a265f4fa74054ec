// A rank's endpoint, and the transports that connect it to its peers.
#pragma once

#include <optional>
#include <ranges>

#include "pipeline/engine/history/memory.hpp"
#include "pipeline/transport/transport.hpp"

namespace venturi::engine {

/// The mailboxes that a rank with these routes keeps for its peers.
size_t mailboxes_needed(std::span<const Route> routes, int rank);

/// A rank's staging, its executor's own memory included.
size_t footprint(const Geometry& geometry, size_t mailboxes, bool has_gpu);

/// A communicator's kernels in one graph.
struct GraphCalls {
  std::shared_ptr<Activity> activity;
  std::atomic<u64> kernels = 0;

  /// What Connections::begin_call() does, for all of them.
  void begin() const {
    activity->begun_replays += kernels;
    activity->wake();
  }
};

class Connections {
 public:
  /// Collective. `routes` is by rank. It can throw PeerWritesLost.
  Connections(const Geometry& geometry, const Options& options, std::span<const Route> routes,
              const TransportSettings& settings);

  /// No executor may still be running.
  ~Connections() { depart(); }
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;

  /// Before an executor is made.
  void add_history(const HistorySettings& settings, int device);

  /// The resident executor works on a copy.
  [[nodiscard]] Endpoint& endpoint() {
    return *reinterpret_cast<Endpoint*>(endpoint_words_.data());
  }
  [[nodiscard]] auto transports() const {
    return std::views::transform(transports_, &std::unique_ptr<Transport>::get);
  }

  /// Where the calling thread finds the frames.
  [[nodiscard]] MemorySpace frame_space() const {
    return transports_.empty() ? MemorySpace::host : transports_.front()->frame_space();
  }

  /// The number that begin_call() will return.
  [[nodiscard]] u64 next_call() const { return activity_->begun_calls + 1; }

  [[nodiscard]] bool has_finished(u64 call) const {
    return load_acquire(status_->finished_calls) >= call;
  }

  /// Keeps the transports' threads polling until the executor reports the returned call as over.
  u64 begin_call();

  /// Null if no thread has to be told of a graph's launches.
  [[nodiscard]] std::shared_ptr<GraphCalls> new_graph() const;

  /// Sends what is left in the outboxes, and tells the peers that this rank has gone.
  void depart();

  /// Whether calls are to record their steps.
  [[nodiscard]] bool is_traced() const { return timeline_.is_recording(); }

  /// Adds the steps that were recorded since the last time to the timeline. No call may be running.
  void collect_steps(u64 clock_offset);

  // Any thread may call these.
  void request_abort() { store_relaxed(status_->abort_requested, 1); }
  [[nodiscard]] std::optional<Error> failure() const;
  [[nodiscard]] Traffic traffic() const { return status_->traffic.read(); }

 private:
  void allocate(int device);

  int rank_;
  Timeline& timeline_;
  u64 collected_steps_ = 0;
  bool departed_ = false;
  std::vector<u64> endpoint_words_;
  std::shared_ptr<Activity> activity_ = std::make_shared<Activity>();
  std::shared_ptr<StatusPage> status_;  ///< On device-paced links, the loops follow it.
  std::optional<HistoryMemory> history_;
  std::vector<std::unique_ptr<Transport>> transports_;
};

}  // namespace venturi::engine
