// The `ucx` link: a thread that is the consumer of a rank's outboxes, and one that is the producer
// of its inboxes. They move the slots by UCX, and never call CUDA. Over TCP a core copies only
// about 16 Gbit/s, so a faster network, or one of several interfaces, gets several such pairs, or
// *stripes*, which take the slots in turn.
//
// A process's communicators share its stripes and their connections. This header needs no UCX.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "pipeline/engine/endpoint.hpp"
#include "pipeline/engine/timeline.hpp"

namespace venturi {

using UcxAddress = std::array<u8, 4 * kib>;

/// Of a stripe's workers.
struct UcxAddresses {
  UcxAddress sender;
  UcxAddress receiver;
};

/// A stripe's connections to one of another rank. It keeps its stripe open.
class UcxPath {
 public:
  virtual ~UcxPath() = default;

  /// Whether the other end has answered. Throws if it cannot be reached.
  [[nodiscard]] virtual bool is_up() const = 0;
};

class UcxStripe {
 public:
  virtual ~UcxStripe() = default;
  [[nodiscard]] virtual UcxAddresses addresses() const = 0;

  /// Starts to connect, unless it is connected.
  virtual std::shared_ptr<UcxPath> connect(const UcxAddresses& peer) = 0;
};

/// The stripe with this `number` on one of the data_interfaces(). Throws, saying why, if UCX cannot
/// be had.
std::shared_ptr<UcxStripe> open_ucx(size_t interface = 0, size_t number = 0);

/// Destroying it sends the outboxes' notices.
class UcxTransport {
 public:
  virtual ~UcxTransport() = default;

  /// Call it after the activity has risen.
  virtual void wake() = 0;

  /// Stops the threads until the next wake(). Unless that is `for_good`, a call of any communicator
  /// that may still run keeps them.
  virtual void rest(bool for_good) = 0;

  /// For a rank that is leaving. Unless a call is running or has failed, it sends what is left,
  /// which the peers take whether or not their rings have room.
  virtual void drain() = 0;

  /// Waits until what the peers have room for is sent.
  virtual void flush() = 0;
};

/// A kernel cannot wake a thread, so the threads poll while an executor may be using the mailboxes.
struct Activity {
  std::atomic<u64> begun_calls = 0;
  std::atomic<u64> begun_replays = 0;

  std::mutex mutex;                   ///< For CUDA's thread, which tells of replays.
  UcxTransport* transport = nullptr;  ///< Guarded by it.

  [[nodiscard]] u64 begun() const { return begun_calls + begun_replays; }

  [[nodiscard]] bool may_run(const engine::StatusPage& status) const {
    return begun_calls != load_acquire(status.finished_calls) ||
           begun_replays != load_acquire(status.finished_replays);
  }
};

/// The way to one rank.
struct UcxRoute {
  int peer = 0;
  u32 number = 0;  ///< The one that the peer's process has given this communicator.
  std::vector<std::shared_ptr<UcxPath>> paths;  ///< By stripe.
  engine::Mailbox* inbox = nullptr;
  engine::Mailbox* outbox = nullptr;
};

struct UcxRoutes {
  u32 number = 0;
  std::vector<UcxRoute> routes;
  size_t interfaces = 1;  ///< Those that the stripes use, the same on all ranks.
};

/// By channel: how much of a peer's frames a rank takes beyond its ring, as a socket's buffers do.
using BacklogLimits = std::array<size_t, channel_count>;

struct UcxSettings {
  Geometry geometry;
  const engine::StatusPage* status;
  std::shared_ptr<Activity> activity;
  Timeline* timeline;
  double timeout_seconds;
  BacklogLimits backlog_bytes;
  std::shared_ptr<void> memory;  ///< Of the mailboxes. A transfer can outlive the transport.
};

std::unique_ptr<UcxTransport> start_ucx_transport(UcxRoutes routes, const UcxSettings& settings);

}  // namespace venturi
