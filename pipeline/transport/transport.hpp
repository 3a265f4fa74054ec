// What every link implements. A transport gives the lanes a mailbox to and from each of its peers,
// and sees to it that what is published in a rank's outbox turns up in the peer's inbox. It knows
// nothing of what a frame holds.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "base/memory.hpp"
#include "pipeline/engine/program.hpp"
#include "pipeline/engine/timeline.hpp"
#include "pipeline/transport/bootstrap.hpp"

namespace venturi {

class MessageLink;
class NcclCommunicator;
class Transport;
struct UcxRoutes;

/// A kernel cannot wake a thread, so threads poll while an executor may be using the mailboxes.
struct Activity {
  std::atomic<u64> begun_calls = 0;
  std::atomic<u64> begun_replays = 0;

  std::mutex mutex;                  ///< For CUDA's thread, which tells of replays.
  std::vector<Transport*> sleepers;  ///< Those that have threads. Guarded by it.

  [[nodiscard]] u64 begun() const { return begun_calls + begun_replays; }

  [[nodiscard]] bool may_run(const engine::StatusPage& status) const {
    return begun_calls != load_acquire(status.finished_calls) ||
           begun_replays != load_acquire(status.finished_replays);
  }

  /// Call it after a count has risen. It makes no call to CUDA.
  void wake();
};

/// By channel: how much of a peer's frames a rank takes beyond its ring, as a socket's buffers do.
using BacklogLimits = std::array<size_t, channel_count>;

/// What a communicator brings to its transports.
struct TransportSettings {
  Bootstrap& bootstrap;
  Timeline& timeline;
  int device = no_device;  ///< It is current, and has to address the frames.
  double timeout_seconds = 0;
  BacklogLimits backlog_bytes{};

  // What some links have opened before the geometry was known.
  UcxRoutes* ucx = nullptr;
  NcclCommunicator* nccl = nullptr;
  std::function<std::unique_ptr<MessageLink>()> make_mpi_link;
};

struct TransportContext {
  const TransportSettings& settings;
  engine::Endpoint& endpoint;  ///< The transport fills in its peers' connections, and borrows it.
  std::vector<int> peers;      ///< Those on this link. There may be none.
  std::shared_ptr<Activity> activity;
};

class Transport {
 public:
  explicit Transport(const TransportContext& context)
      : endpoint_(context.endpoint), peers_(context.peers) {}
  virtual ~Transport() = default;

  /// Where the calling thread finds the frames.
  [[nodiscard]] virtual MemorySpace frame_space() const { return MemorySpace::host; }

  // For a transport that has threads.

  virtual void wake() {}
  /// Stops them until the next wake(). Unless that is `for_good`, a call of any communicator that
  /// may still run keeps them.
  virtual void rest(bool /*for_good*/) {}
  /// Waits until what the peers have room for is sent.
  virtual void flush() {}

  // For a host-paced transport, in the order of a call. It borrows the arguments until finish().

  virtual void announce(std::span<const Operation> /*operations*/) {}
  /// It may hold stages back by their fences, and empty them.
  virtual void start(engine::Program& /*program*/) {}
  /// Never blocks, and returns whether anything happened.
  virtual bool poll() { return false; }
  /// Those that no lane may know of, the likeliest cause of a stall first.
  virtual void add_waits(std::vector<engine::Failure>& /*waits*/) const {}
  /// Once the lanes are done. Returns whether nothing of the call is left.
  virtual bool finish() { return true; }
  /// Why an operation was left out because its ranks disagreed, or nothing.
  [[nodiscard]] virtual std::string refusal() const { return {}; }
  /// In place of the rest, after a failure.
  virtual void abort() noexcept {}

  // For a rank that is leaving. They need no CUDA.

  /// Unless a call is running or has failed, it sends what is left, which the peers take whether or
  /// not their rings have room.
  virtual void drain() {}
  /// Last of all. Without a `notice`, an executor that failed has posted one.
  virtual void depart(const engine::Failure* notice);

 protected:
  engine::Endpoint& endpoint_;
  const std::vector<int> peers_;
};

// Each is collective, over all ranks of the communicator. It may give null to a rank without peers.
#define VENTURI_CONNECT(name, ...) \
  std::unique_ptr<Transport> connect_##name(const TransportContext& context);
VENTURI_LINKS(VENTURI_CONNECT)
#undef VENTURI_CONNECT

}  // namespace venturi
