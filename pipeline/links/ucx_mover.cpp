#include <algorithm>

#include "base/waiting.hpp"
#include "pipeline/bootstrap.hpp"
#include "pipeline/links/ucx_courier.hpp"

namespace venturi {
namespace {

/// How long a farewell, and then the closing of the connections, may take.
constexpr double parting_seconds = 0.5;

/// Without a timeout: how long a peer's process may take none of our last frames.
constexpr double draining_seconds = 30;

/// The same after an abort, however many it takes.
constexpr double aborting_seconds = 1;

/// All ranks are known to be connecting, so even without a timeout this wait has an end.
constexpr double connecting_seconds = 120;

/// Both directions of all stripes. It closes their connections however its owner ends.
class Couriers {
 public:
  Couriers(UcxWorkers workers, const UcxMoverSettings& settings) {
    for (UcxStripe& stripe : workers) {
      couriers_.emplace_back(std::move(stripe.sender), settings);
      couriers_.emplace_back(std::move(stripe.receiver), settings);
    }
  }

  ~Couriers() {
    stop();
    for_each_peer([&](UcxPeer& peer) { peer.close(flushes_at_end); });
    for (const Deadline deadline(parting_seconds); !all(&UcxPeer::closed) && !deadline.expired();
         deadline.pause()) {
      progress();
    }
    std::ranges::for_each(couriers_, &Courier::finish);
  }

  Couriers(const Couriers&) = delete;
  Couriers& operator=(const Couriers&) = delete;

  void connect(const UcxRoute& route) {
    const size_t stripes = route.addresses.size();
    Junction& junction = junctions_.emplace_back(route.peer, *route.inbox, *route.outbox, stripes);
    for (size_t stripe = 0; stripe < stripes; ++stripe) {
      const UcxAddresses& theirs = *route.addresses[stripe];
      couriers_[2 * stripe].connect({junction, stripe, Direction::outgoing, theirs.receiver});
      couriers_[2 * stripe + 1].connect({junction, stripe, Direction::incoming, theirs.sender});
    }
  }

  void wake() { std::ranges::for_each(couriers_, &Courier::wake); }
  void stop() { std::ranges::for_each(couriers_, &Courier::stop); }
  void progress() const { std::ranges::for_each(couriers_, &Courier::progress); }

  bool move() {
    bool moved = false;
    for (Courier& courier : couriers_) moved = courier.move() || moved;
    return moved;
  }

  [[nodiscard]] bool all(const std::function<bool(const UcxPeer&)>& holds) {
    return std::ranges::all_of(
        couriers_, [&](Courier& courier) { return std::ranges::all_of(courier.peers(), holds); });
  }

  bool flushes_at_end = false;  ///< The connections deliver what they hold before they close.

  void for_each_peer(const std::function<void(UcxPeer&)>& visit) {
    for (Courier& courier : couriers_) std::ranges::for_each(courier.peers(), visit);
  }

 private:
  std::list<Junction> junctions_;
  std::deque<Courier> couriers_;  ///< Each stripe's outgoing one, and then its incoming one.
};

class MoverThreads final : public UcxMover {
 public:
  MoverThreads(UcxWorkers workers, std::span<const UcxRoute> routes, UcxMoverSettings settings)
      : settings_(std::move(settings)), couriers_(std::move(workers), settings_) {
    for (const UcxRoute& route : routes) couriers_.connect(route);
    for (const Deadline deadline(settings_.timeout_seconds > 0 ? settings_.timeout_seconds
                                                               : connecting_seconds);
         !couriers_.all(&UcxPeer::connected); deadline.pause()) {
      if (deadline.expired()) throw_start_up_timeout(deadline);
      couriers_.progress();
    }
    wake();
  }

  ~MoverThreads() override {
    couriers_.stop();
    couriers_.flushes_at_end = calls_are_over();
    move_while(&UcxPeer::has_unsent_notice, parting_seconds);
  }

  MoverThreads(const MoverThreads&) = delete;
  MoverThreads& operator=(const MoverThreads&) = delete;

  void wake() override { couriers_.wake(); }

  void rest() override { couriers_.stop(); }

  void drain() override {
    couriers_.stop();
    const Deadline after_abort(aborting_seconds);
    const auto is_due = [&](const UcxPeer& peer) {
      const bool aborted = load_relaxed(settings_.dashboard->abort_requested) != 0;
      return peer.has_unsent_frames() && !(aborted && after_abort.expired());
    };
    if (calls_are_over()) {
      couriers_.for_each_peer(&UcxPeer::ask_to_drain);
      move_while(is_due,
                 settings_.timeout_seconds > 0 ? settings_.timeout_seconds : draining_seconds);
      // A process that exits can lose what its sockets still hold.
      couriers_.for_each_peer(&UcxPeer::ask_to_drain);
      move_while(&UcxPeer::awaits_answer, parting_seconds);
    }
    wake();
  }

  void flush() override {
    couriers_.stop();
    if (calls_are_over()) move_while(&UcxPeer::has_unsent_frames, parting_seconds);
    wake();
  }

 private:
  /// And none has failed.
  [[nodiscard]] bool calls_are_over() const {
    const device::Dashboard& dashboard = *settings_.dashboard;
    return !dashboard.notice.is_posted() &&
           settings_.activity->begun_calls == load_acquire(dashboard.finished_calls);
  }

  /// In both directions, since the peers may be waiting in the same way.
  void move_while(const std::function<bool(const UcxPeer&)>& unsent, double patience_seconds) {
    for (Deadline deadline(patience_seconds);
         !couriers_.all(std::not_fn(unsent)) && !deadline.expired();) {
      if (couriers_.move()) {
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
