// The connections of one direction of one stripe of the ucx link, and the thread that serves them.
#pragma once

#include <list>
#include <thread>

#include "base/descriptor.hpp"
#include "pipeline/links/ucx_peer.hpp"

namespace venturi {

/// It borrows its settings, and must be stopped before it is destroyed.
class Courier {
 public:
  Courier(std::unique_ptr<UcxWorker> worker, const UcxMoverSettings& settings);

  /// Starts the thread, or rouses it. Call it after the activity has risen.
  void wake();
  void stop();

  // These are for the thread, or for others while it is stopped.

  void connect(const Connection& connection);
  [[nodiscard]] std::list<UcxPeer>& peers() { return peers_; }

  /// Lets UCX work. Like move(), which also serves the rings, it returns whether there was
  /// anything.
  bool progress() const;
  bool move();

  /// Once its connections are closed, or have had their time. UCX crashes if a worker is destroyed
  /// while it has work, so such a one is leaked.
  void finish();

 private:
  [[nodiscard]] const OpenUcxWorker& worker() const {
    return static_cast<const OpenUcxWorker&>(*worker_);
  }
  [[nodiscard]] bool executor_may_run() const;
  void run();
  /// Also returns for the alarm, and after `timeout` if there is one.
  void wait_for_network(const timespec* timeout);

  const UcxMoverSettings& settings_;
  std::unique_ptr<UcxWorker> worker_;
  std::list<UcxPeer> peers_;
  Descriptor alarm_;
  std::atomic<bool> asleep_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace venturi
