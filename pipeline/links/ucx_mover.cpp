#include <algorithm>

#include "base/waiting.hpp"
#include "pipeline/bootstrap.hpp"
#include "pipeline/links/ucx_courier.hpp"

namespace venturi {
namespace {

/// How long a farewell, and then the closing of the connections, may take.
constexpr double parting_seconds = 0.5;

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
    for_each_peer(&UcxPeer::cancel_receives);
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

 private:
  void for_each_peer(const std::function<void(UcxPeer&)>& visit) {
    for (Courier& courier : couriers_) std::ranges::for_each(courier.peers(), visit);
  }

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
    rest();
    couriers_.flushes_at_end = is_in_order();
    move_while(&UcxPeer::has_unsent_notice, parting_seconds);
  }

  MoverThreads(const MoverThreads&) = delete;
  MoverThreads& operator=(const MoverThreads&) = delete;

  void wake() override { couriers_.wake(); }

  void rest() override { stop_and_send(settings_.timeout_seconds); }

  void flush() override {
    stop_and_send(parting_seconds);
    wake();
  }

 private:
  void stop_and_send(double patience_seconds) {
    couriers_.stop();
    move_while([&](const UcxPeer& peer) { return is_in_order() && peer.has_unsent_frames(); },
               patience_seconds);
  }

  /// Whether all its calls are over, and none failed or was aborted.
  [[nodiscard]] bool is_in_order() const {
    const device::Dashboard& dashboard = *settings_.dashboard;
    return !dashboard.notice.is_posted() && load_relaxed(dashboard.abort_requested) == 0 &&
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
