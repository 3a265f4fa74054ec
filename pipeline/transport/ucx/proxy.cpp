#include "pipeline/transport/ucx/proxy.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>

#include "base/waiting.hpp"

namespace venturi {
namespace {

/// The network can wake the thread, so for that it spins only between two packets.
constexpr double network_spin_seconds = 20e-6;

/// A kernel cannot, so for its next frame it spins for longer.
constexpr double kernel_spin_seconds = 2 * backlog_delay_seconds;

constexpr timespec nap{.tv_sec = 0, .tv_nsec = 50'000};

/// How often it looks at the clients that have no call.
constexpr double idle_clients_seconds = backlog_delay_seconds / 2;

}  // namespace

UcxProxy::UcxProxy(const UcxDevices& devices, Direction direction)
    : direction_(direction),
      worker_(std::make_unique<UcxWorker>(devices)),
      alarm_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!alarm_) throw_errno("eventfd");
}

// Sequentially consistent, like the activity: the thread sees the rise, or this sees it asleep.
void UcxProxy::wake() {
  if (is_awake_) return;
  const std::lock_guard lock(thread_mutex_);
  if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
  eventfd_write(alarm_.get(), 1);
}

void UcxProxy::attend() {
  has_news_ = true;
  wake();
  eventfd_write(alarm_.get(), 1);
}

void UcxProxy::stop() {
  const std::lock_guard lock(thread_mutex_);
  if (!thread_.joinable()) return;
  stopping_ = true;
  eventfd_write(alarm_.get(), 1);
  thread_.join();
  stopping_ = false;
}

void UcxProxy::rest(bool for_good) {
  stop();
  if (!for_good && sweep(true).may_run) wake();
}

std::unique_lock<std::mutex> UcxProxy::lock() {
  ++waiting_;
  std::unique_lock held(mutex_);
  --waiting_;
  return held;
}

std::shared_ptr<const UcxConnection> UcxProxy::connect(const UcxAddress& address) {
  const auto held = lock();
  for (const std::shared_ptr<UcxConnection>& known : connections_) {
    if (!known->is_broken() && known->address() == address) return known;
  }
  return connections_.emplace_back(std::make_shared<UcxConnection>(*worker_, address));
}

UcxProxy::Client& UcxProxy::add(const UcxSettings& settings, std::span<const PeerPlace> peers) {
  const auto held = lock();
  std::vector<UcxRegistration> registrations;
  for (const PeerPlace& place : peers) {
    engine::Mailbox& mailbox =
        direction_ == Direction::outgoing ? place.reassembly.outbox() : place.reassembly.inbox();
    registrations.push_back(worker_->register_memory(&mailbox, settings.geometry.mailbox_bytes()));
  }
  Client& client = clients_.emplace_back(Client{settings});
  // Two frames keep a near link busy. More would only lengthen its queue, and TCP would resend.
  const ReceiveWindow receiving(std::max(256 * kib, settings.geometry.slot_bytes + 1));
  Windows* const windows =
      peers.size() > 1 ? &client.windows.emplace(Windows{{}, receiving}) : nullptr;
  for (size_t i = 0; i < peers.size(); ++i)
    client.peers.emplace_back(*worker_, peers[i], settings, windows, std::move(registrations[i]));
  return client;
}

void UcxProxy::remove(Client& client, bool in_order) {
  const auto held = lock();
  flushes_at_end_ = in_order;
  std::ranges::for_each(client.peers, &UcxPeer::retire);
  retired_.splice(retired_.end(), client.peers);
  clients_.remove_if([&](const Client& other) { return &other == &client; });
  tidy();
}

bool UcxProxy::progress() {
  if (!greeting_.pending()) greeting_ = worker_->receive(this, 0, greeting_tag);
  return ucx().ucp_worker_progress(worker_->get()) != 0 || !greeting_.pending();
}

void UcxProxy::tidy() {
  for (const std::shared_ptr<UcxConnection>& connection : connections_) {
    if (connection->is_broken()) connection->close(false);
  }
  retired_.remove_if([](UcxPeer& peer) { return peer.linger(); });
  connections_.remove_if([](const auto& connection) {
    return connection.use_count() == 1 && connection->is_closed();
  });
}

UcxProxy::Sweep UcxProxy::sweep(bool all) {
  while (waiting_ > 0) std::this_thread::yield();
  const std::lock_guard held(mutex_);
  Sweep sweep{.moved = progress()};
  for (Client& client : clients_) {
    const u64 begun = client.settings.activity->begun();
    if (!all && client.settled == begun) continue;
    // Asked first, so that the last look at the rings follows the last call's end.
    const bool may_run = client.settings.activity->may_run(*client.settings.status);
    for (UcxPeer& peer : client.peers) {
      if (peer.advance()) sweep.moved = true, ++client.moves;
      sweep.is_sending = sweep.is_sending || peer.is_sending();
    }
    const bool is_busy = may_run || (client.windows && client.windows->receiving.has_waiting());
    client.settled = is_busy ? std::nullopt : std::optional(begun);
    sweep.may_run = sweep.may_run || is_busy;
  }
  if (all) tidy();
  return sweep;
}

void UcxProxy::run() {
  is_awake_ = true;
  Deadline quiet(0);
  for (Deadline next_look(idle_clients_seconds); !stopping_;) {
    const double waited = quiet.elapsed_seconds();
    const bool has_news = has_news_.exchange(false);
    const bool all = has_news || next_look.expired();
    if (all) next_look.restart();
    Sweep found = sweep(all);
    const bool awaits_kernel = direction_ == Direction::outgoing && !found.is_sending;
    if (found.moved || has_news) {
      quiet.restart();
    } else if (waited < (awaits_kernel ? kernel_spin_seconds : network_spin_seconds)) {
      std::this_thread::yield();
    } else if (found.may_run || waited < kernel_spin_seconds) {
      wait_for_network(&nap);
    } else {
      is_awake_ = false;
      found = sweep(true);
      if (!found.moved && !found.may_run) wait_for_network(nullptr);
      is_awake_ = true;
      quiet.restart();
    }
  }
  is_awake_ = false;
}

void UcxProxy::wait_for_network(const timespec* timeout) {
  {
    const std::lock_guard held(mutex_);
    if (ucx().ucp_worker_arm(worker_->get()) != UCS_OK) return;
  }
  std::array<pollfd, 2> watched = {
      {{alarm_.get(), POLLIN, 0}, {worker_->event_descriptor(), POLLIN, 0}}};
  ppoll(watched.data(), watched.size(), timeout, nullptr);
  eventfd_t rings = 0;
  if (watched[0].revents != 0) eventfd_read(alarm_.get(), &rings);
}

// A flush would not end the sends that wait for their receives.
void UcxProxy::close_connections() {
  stop();
  for (const std::shared_ptr<UcxConnection>& connection : connections_) {
    connection->close(flushes_at_end_ && std::ranges::none_of(retired_, [&](const UcxPeer& peer) {
                        return &peer.connection() == connection.get() && peer.is_sending();
                      }));
  }
}

bool UcxProxy::is_closed() const {
  return std::ranges::all_of(connections_, &UcxConnection::is_closed) &&
         std::ranges::none_of(retired_, &UcxPeer::is_sending);
}

bool UcxProxy::progress_until_closed() {
  progress();
  return is_closed();
}

// UCX crashes if a worker is destroyed while it has work, so such a one is leaked.
void UcxProxy::finish() {
  // A close by force returns at once, and leaves its work to the next rounds.
  const auto settle = [&] {
    constexpr int most_rounds = 1000;
    for (int round = 0; round < most_rounds && ucx().ucp_worker_progress(worker_->get()) != 0;)
      ++round;
  };
  settle();
  greeting_.cancel(worker_->get());
  std::ranges::for_each(retired_, &UcxPeer::stop_listening);
  worker_->discard_waiting(0, 0);
  settle();
  if (!is_closed()) leak(worker_);
}

}  // namespace venturi
