// The `ucx` link: a thread that is the consumer of a rank's outboxes, and one that is the producer
// of its inboxes. They move the slots by UCX, and never call CUDA. Over TCP a core copies only
// about 16 Gbit/s, so a faster network gets several such pairs, or *stripes*, which take the slots
// in turn. This header needs no UCX.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "pipeline/device/endpoint.hpp"
#include "pipeline/timeline.hpp"

namespace venturi {

struct UcxAddress {
  std::array<u8, 4 * kib> bytes;
};

class UcxWorker {
 public:
  virtual ~UcxWorker() = default;
  [[nodiscard]] virtual UcxAddress address() const = 0;
};

struct UcxStripe {
  std::unique_ptr<UcxWorker> sender;
  std::unique_ptr<UcxWorker> receiver;
};

using UcxWorkers = std::vector<UcxStripe>;

/// Opens the network devices that NCCL would use. Throws, saying why, if UCX cannot be had.
UcxWorkers open_ucx(size_t stripes);

/// A GPU cannot wake a thread, so the threads poll while an executor may be using the mailboxes.
struct Activity {
  std::atomic<u64> begun_calls = 0;
  std::atomic<u64> live_graphs = 0;

  [[nodiscard]] bool may_run(const device::Dashboard& dashboard) const {
    return live_graphs > 0 || begun_calls != load_acquire(dashboard.finished_calls);
  }
};

/// Of a stripe's workers.
struct UcxAddresses {
  UcxAddress sender;
  UcxAddress receiver;
};

struct UcxRoute {
  int peer;
  std::vector<const UcxAddresses*> addresses;  ///< The peer's, by stripe.
  device::Mailbox* inbox;
  device::Mailbox* outbox;
};

/// By channel: how much of a peer's frames a rank takes beyond its ring, as a socket's buffers do.
using BacklogLimits = std::array<size_t, channel_count>;

struct UcxMoverSettings {
  Geometry geometry;
  const device::Dashboard* dashboard;
  std::shared_ptr<const Activity> activity;
  Timeline* timeline;
  double timeout_seconds;
  BacklogLimits backlog_bytes;
};

/// Destroying it sends the outboxes' notices.
class UcxMover {
 public:
  virtual ~UcxMover() = default;

  /// Call it after the activity has risen.
  virtual void wake() = 0;

  /// Until the next wake(), nothing touches UCX.
  virtual void rest() = 0;

  /// For a rank that is leaving. Unless a call is running or has failed, it sends what is left,
  /// which the peers take whether or not their rings have room.
  virtual void drain() = 0;

  /// Sends what the peers have room for, and goes on as before.
  virtual void flush() = 0;
};

/// Returns once every peer, which must call it too, has answered.
std::unique_ptr<UcxMover> start_ucx_mover(UcxWorkers workers, std::span<const UcxRoute> routes,
                                          const UcxMoverSettings& settings);

}  // namespace venturi
