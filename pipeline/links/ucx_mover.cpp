#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <list>
#include <thread>

#include "base/descriptor.hpp"
#include "base/waiting.hpp"
#include "pipeline/bootstrap.hpp"
#include "pipeline/links/ucx_peer.hpp"

namespace venturi {
namespace {

/// How long a farewell, and then the closing of the connections, may take.
constexpr double parting_seconds = 0.5;

/// All ranks are known to be connecting, so even without a timeout this wait has an end.
constexpr double connecting_seconds = 120;

/// The connections of one direction, and the thread that serves them.
class Courier {
 public:
  Courier(std::unique_ptr<UcxWorker> worker, const UcxMoverSettings& settings)
      : settings_(settings),
        worker_(std::move(worker)),
        alarm_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!alarm_) throw_errno("eventfd");
  }

  void connect(Direction direction, const UcxRoute& route) {
    peers_.emplace_back(worker(), direction, route, settings_.geometry, *settings_.timeline);
  }

  // Sequentially consistent, like the activity: the thread sees the rise, or this sees it asleep.
  void wake() {
    if (!thread_.joinable()) {
      stopping_ = false;
      thread_ = std::thread([this] { run(); });
    }
    if (asleep_) eventfd_write(alarm_.get(), 1);
  }

  void stop() {
    if (!thread_.joinable()) return;
    stopping_ = true;
    eventfd_write(alarm_.get(), 1);
    thread_.join();
  }

  // These are for the thread, or for others while it is stopped.

  [[nodiscard]] std::list<UcxPeer>& peers() { return peers_; }

  bool progress() const { return ucx().ucp_worker_progress(worker().get()) != 0; }

  bool move() {
    bool moved = progress();
    for (UcxPeer& peer : peers_) moved = peer.advance() || moved;
    return moved;
  }

 private:
  [[nodiscard]] const OpenUcxWorker& worker() const {
    return static_cast<const OpenUcxWorker&>(*worker_);
  }

  [[nodiscard]] bool executor_may_run() const {
    return settings_.activity->live_graphs > 0 ||
           settings_.activity->begun_calls != load_acquire(settings_.dashboard->finished_calls);
  }

  void run() {
    constexpr double spin_seconds = 0.002;
    constexpr timespec nap{.tv_sec = 0, .tv_nsec = 50'000};
    for (Deadline quiet(0); !stopping_;) {
      if (move()) {
        quiet.restart();
      } else if (quiet.elapsed_seconds() < spin_seconds) {
        std::this_thread::yield();
      } else if (executor_may_run()) {
        wait_for_network(&nap);
      } else {
        asleep_ = true;
        // The last call may have published a frame since the last look at the rings.
        if (!executor_may_run() && !move()) wait_for_network(nullptr);
        asleep_ = false;
        quiet.restart();
      }
    }
  }

  /// Also returns for the alarm, and after `timeout` if there is one.
  void wait_for_network(const timespec* timeout) {
    if (ucx().ucp_worker_arm(worker().get()) != UCS_OK) return;
    std::array<pollfd, 2> watched = {
        {{alarm_.get(), POLLIN, 0}, {worker().event_descriptor(), POLLIN, 0}}};
    ppoll(watched.data(), watched.size(), timeout, nullptr);
    eventfd_t rings = 0;
    if (watched[0].revents != 0) eventfd_read(alarm_.get(), &rings);
  }

  const UcxMoverSettings& settings_;
  std::unique_ptr<UcxWorker> worker_;
  std::list<UcxPeer> peers_;
  Descriptor alarm_;
  std::atomic<bool> asleep_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

/// Both directions. It closes their connections however its owner ends.
class Couriers {
 public:
  Couriers(UcxWorkers workers, const UcxMoverSettings& settings)
      : outgoing(std::move(workers.sender), settings),
        incoming(std::move(workers.receiver), settings) {}

  ~Couriers() {
    stop();
    for_each_peer([&](UcxPeer& peer) { peer.close(flushes_at_end); });
    for (const Deadline deadline(parting_seconds); !all(&UcxPeer::closed) && !deadline.expired();
         deadline.pause()) {
      progress();
    }
    for_each_peer(&UcxPeer::cancel_receives);
  }

  Couriers(const Couriers&) = delete;
  Couriers& operator=(const Couriers&) = delete;

  void stop() {
    outgoing.stop();
    incoming.stop();
  }

  void progress() const {
    outgoing.progress();
    incoming.progress();
  }

  [[nodiscard]] bool all(bool (UcxPeer::*holds)() const) {
    return std::ranges::all_of(outgoing.peers(), holds) &&
           std::ranges::all_of(incoming.peers(), holds);
  }

  Courier outgoing;
  Courier incoming;
  bool flushes_at_end = false;  ///< The connections deliver what they hold before they close.

 private:
  void for_each_peer(const std::function<void(UcxPeer&)>& visit) {
    std::ranges::for_each(outgoing.peers(), visit);
    std::ranges::for_each(incoming.peers(), visit);
  }
};

class MoverThreads final : public UcxMover {
 public:
  MoverThreads(UcxWorkers workers, std::span<const UcxRoute> routes, UcxMoverSettings settings)
      : settings_(std::move(settings)), couriers_(std::move(workers), settings_) {
    for (const UcxRoute& route : routes) {
      couriers_.outgoing.connect(Direction::outgoing, route);
      couriers_.incoming.connect(Direction::incoming, route);
    }
    for (const Deadline deadline(settings_.timeout_seconds > 0 ? settings_.timeout_seconds
                                                               : connecting_seconds);
         !couriers_.all(&UcxPeer::connected); deadline.pause()) {
      if (deadline.expired()) throw_start_up_timeout(deadline);
      couriers_.progress();
    }
    wake();
  }

  ~MoverThreads() override {
    rest();
    couriers_.flushes_at_end = is_in_order();
    move_while(&UcxPeer::has_unsent_notice, parting_seconds);
  }

  MoverThreads(const MoverThreads&) = delete;
  MoverThreads& operator=(const MoverThreads&) = delete;

  void wake() override {
    couriers_.outgoing.wake();
    couriers_.incoming.wake();
  }

  void rest() override {
    couriers_.stop();
    move_while([&](const UcxPeer& peer) { return is_in_order() && peer.has_unsent_frames(); },
               settings_.timeout_seconds);
  }

 private:
  /// Whether all its calls are over, and none failed or was aborted.
  [[nodiscard]] bool is_in_order() const {
    const device::Dashboard& dashboard = *settings_.dashboard;
    return !dashboard.notice.is_posted() && load_relaxed(dashboard.abort_requested) == 0 &&
           settings_.activity->begun_calls == load_acquire(dashboard.finished_calls);
  }

  /// In both directions, since the peers may be waiting in the same way.
  void move_while(const std::function<bool(const UcxPeer&)>& unsent, double patience_seconds) {
    for (Deadline deadline(patience_seconds);
         std::ranges::any_of(couriers_.outgoing.peers(), unsent) && !deadline.expired();) {
      const bool received = couriers_.incoming.move();
      if (couriers_.outgoing.move() || received) {
        deadline.restart();
      } else {
        deadline.pause();
      }
    }
  }

  UcxMoverSettings settings_;
  Couriers couriers_;
};

}  // namespace

std::unique_ptr<UcxMover> start_ucx_mover(UcxWorkers workers, std::span<const UcxRoute> routes,
                                          const UcxMoverSettings& settings) {
  return std::make_unique<MoverThreads>(std::move(workers), routes, settings);
}

}  // namespace venturi
