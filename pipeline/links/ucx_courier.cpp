#include "pipeline/links/ucx_courier.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>

#include "base/waiting.hpp"

namespace venturi {

Courier::Courier(std::unique_ptr<UcxWorker> worker, const UcxMoverSettings& settings)
    : settings_(settings),
      worker_(std::move(worker)),
      alarm_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!alarm_) throw_errno("eventfd");
}

void Courier::connect(const Connection& connection) {
  peers_.emplace_back(worker(), connection, settings_);
}

// Sequentially consistent, like the activity: the thread sees the rise, or this sees it asleep.
void Courier::wake() {
  if (!thread_.joinable()) {
    stopping_ = false;
    thread_ = std::thread([this] { run(); });
  }
  if (asleep_) eventfd_write(alarm_.get(), 1);
}

void Courier::stop() {
  if (!thread_.joinable()) return;
  stopping_ = true;
  eventfd_write(alarm_.get(), 1);
  thread_.join();
}

bool Courier::progress() const { return ucx().ucp_worker_progress(worker().get()) != 0; }

bool Courier::move() {
  bool moved = progress();
  for (UcxPeer& peer : peers_) moved = peer.advance() || moved;
  return moved;
}

void Courier::finish() {
  // A close by force returns at once, and leaves its work to the next rounds.
  const auto settle = [&] {
    constexpr int most_rounds = 1000;
    for (int round = 0; round < most_rounds && progress();) ++round;
  };
  settle();
  std::ranges::for_each(peers_, &UcxPeer::cancel_receives);
  worker().discard_waiting();
  settle();
  if (std::ranges::all_of(peers_, &UcxPeer::closed)) return;
  peers_.clear();
  leak(worker_);
}

bool Courier::executor_may_run() const { return settings_.activity->may_run(*settings_.dashboard); }

void Courier::run() {
  constexpr double spin_seconds = 2 * backlog_delay_seconds;
  constexpr timespec nap{.tv_sec = 0, .tv_nsec = 50'000};
  for (Deadline quiet(0); !stopping_;) {
    const bool spins = quiet.elapsed_seconds() < spin_seconds;
    if (move()) {
      quiet.restart();
    } else if (spins) {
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

void Courier::wait_for_network(const timespec* timeout) {
  if (ucx().ucp_worker_arm(worker().get()) != UCS_OK) return;
  std::array<pollfd, 2> watched = {
      {{alarm_.get(), POLLIN, 0}, {worker().event_descriptor(), POLLIN, 0}}};
  ppoll(watched.data(), watched.size(), timeout, nullptr);
  eventfd_t rings = 0;
  if (watched[0].revents != 0) eventfd_read(alarm_.get(), &rings);
}

}  // namespace venturi
