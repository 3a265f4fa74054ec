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

/// Owns the connections, so that they are closed however its owner ends.
class Connections {
 public:
  explicit Connections(std::unique_ptr<UcxWorker> worker) : worker_(std::move(worker)) {}

  ~Connections() {
    for (UcxPeer& peer : peers_) peer.close(flush_);
    for (const Deadline deadline(parting_seconds);
         !std::ranges::all_of(peers_, &UcxPeer::closed) && !deadline.expired(); deadline.pause()) {
      progress();
    }
    for (const UcxPeer& peer : peers_) peer.cancel_receives();
  }

  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;

  [[nodiscard]] const OpenUcxWorker& worker() const {
    return static_cast<const OpenUcxWorker&>(*worker_);
  }

  bool progress() const { return ucx().ucp_worker_progress(worker().get()) != 0; }

  [[nodiscard]] std::list<UcxPeer>& peers() { return peers_; }

  /// Has the connections deliver what they hold before they close.
  void flush_at_end() { flush_ = true; }

 private:
  std::unique_ptr<UcxWorker> worker_;
  std::list<UcxPeer> peers_;
  bool flush_ = false;
};

class MoverThread final : public UcxMover {
 public:
  MoverThread(std::unique_ptr<UcxWorker> worker, std::span<const UcxRoute> routes,
              UcxMoverSettings settings)
      : settings_(std::move(settings)),
        connections_(std::move(worker)),
        alarm_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!alarm_) throw_errno("eventfd");
    for (const UcxRoute& route : routes) {
      connections_.peers().emplace_back(connections_.worker(), route, settings_.geometry);
    }
    for (const Deadline deadline(settings_.timeout_seconds > 0 ? settings_.timeout_seconds
                                                               : connecting_seconds);
         !std::ranges::all_of(connections_.peers(), &UcxPeer::connected); deadline.pause()) {
      if (deadline.expired()) throw_start_up_timeout(deadline);
      connections_.progress();
    }
    thread_ = std::thread([this] { run(); });
  }

  ~MoverThread() override {
    rest();
    if (is_in_order()) connections_.flush_at_end();
    move_while(&UcxPeer::has_unsent_notice, parting_seconds);
  }

  MoverThread(const MoverThread&) = delete;
  MoverThread& operator=(const MoverThread&) = delete;

  // Sequentially consistent, like the activity: the thread sees the rise, or this sees it asleep.
  void wake() override {
    if (stopping_.exchange(false)) thread_ = std::thread([this] { run(); });
    if (asleep_) eventfd_write(alarm_.get(), 1);
  }

  void rest() override {
    if (!stopping_.exchange(true)) {
      eventfd_write(alarm_.get(), 1);
      thread_.join();
    }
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

  bool move() {
    bool moved = connections_.progress();
    for (UcxPeer& peer : connections_.peers()) moved = peer.advance() || moved;
    return moved;
  }

  void move_while(const std::function<bool(const UcxPeer&)>& unfinished, double patience_seconds) {
    for (Deadline deadline(patience_seconds);
         std::ranges::any_of(connections_.peers(), unfinished) && !deadline.expired();) {
      if (move()) {
        deadline.restart();
      } else {
        deadline.pause();
      }
    }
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
    if (ucx().ucp_worker_arm(connections_.worker().get()) != UCS_OK) return;
    std::array<pollfd, 2> watched = {
        {{alarm_.get(), POLLIN, 0}, {connections_.worker().event_descriptor(), POLLIN, 0}}};
    ppoll(watched.data(), watched.size(), timeout, nullptr);
    eventfd_t rings = 0;
    if (watched[0].revents != 0) eventfd_read(alarm_.get(), &rings);
  }

  UcxMoverSettings settings_;
  Connections connections_;
  Descriptor alarm_;
  std::atomic<bool> asleep_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<UcxMover> start_ucx_mover(std::unique_ptr<UcxWorker> worker,
                                          std::span<const UcxRoute> routes,
                                          const UcxMoverSettings& settings) {
  return std::make_unique<MoverThread>(std::move(worker), routes, settings);
}

}  // namespace venturi
