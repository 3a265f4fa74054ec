// The polled executor: the calling thread advances the lanes until all are done. It serves the
// host-paced links, and ranks without a GPU.
//
// A step starts when its frames have arrived and its slots are free. So nothing that is enqueued on
// a GPU ever waits for later work of this rank, however streams share hardware queues.
#pragma once

#include "pipeline/engine/lane.hpp"
#include "pipeline/engine/polled/worker.hpp"
#include "pipeline/transport/connections.hpp"

namespace venturi::engine {

enum class Progress : u8 { none, some, done };

class PolledExecutor {
 public:
  /// Borrows the connections.
  PolledExecutor(Connections& connections, std::unique_ptr<Worker> worker)
      : connections_(connections), endpoint_(connections.endpoint()), worker_(std::move(worker)) {}

  /// No step runs before the batch's streams have done their earlier work.
  void begin(Batch batch);

  /// Never blocks. After it has thrown, only abort() may be called.
  Progress poll();

  void abort() noexcept;

  /// Any thread may ask.
  [[nodiscard]] Traffic traffic() const { return endpoint_.traffic.read(); }

 private:
  void announce();
  void start();
  bool poll_transports();
  bool advance_lanes();
  [[nodiscard]] std::vector<Failure> waits_of_transports() const;
  /// Many ranks may be waiting for one.
  Failure likeliest_wait();
  void watch(u64 now);

  Connections& connections_;
  Endpoint& endpoint_;
  std::unique_ptr<Worker> worker_;
  Batch batch_;  ///< Of its streams, only those that are still busy.
  u64 call_ = 0;
  bool is_announced_ = false;
  std::vector<u64> program_;  ///< Empty until the lanes start.
  std::vector<Lane> lanes_;
  u64 last_watch_ns_ = 0;
};

}  // namespace venturi::engine
