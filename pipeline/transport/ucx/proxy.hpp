// One direction of one stripe of the ucx link: a worker, its connections, and the thread that
// serves them for all communicators of the process.
#pragma once

#include <list>
#include <thread>

#include "base/descriptor.hpp"
#include "pipeline/transport/ucx/peer.hpp"

namespace venturi {

/// Any thread may use it.
class UcxProxy {
 public:
  /// What it serves for one communicator.
  struct Client {
    const UcxSettings& settings;
    std::optional<Windows> windows;
    std::list<UcxPeer> peers;
    u64 moves = 0;               ///< How often any of them had something to do.
    std::optional<u64> settled;  ///< So many calls were over when they were last looked at.
  };

  UcxProxy(const UcxDevices& devices, Direction direction);
  ~UcxProxy() { stop(); }
  UcxProxy(const UcxProxy&) = delete;
  UcxProxy& operator=(const UcxProxy&) = delete;

  [[nodiscard]] const UcxAddress& address() const { return worker_->address(); }

  /// Starts the thread, or rouses it. Call it after a client's activity has risen.
  void wake();

  /// See Transport::rest().
  void rest(bool for_good);

  /// Hold it to look at a client or a connection. After a change, call attend().
  [[nodiscard]] std::unique_lock<std::mutex> lock();

  /// Has the thread look at everything.
  void attend();

  std::shared_ptr<const UcxConnection> connect(const UcxAddress& address);

  /// It borrows the settings until remove().
  Client& add(const UcxSettings& settings, std::span<const PeerPlace> peers);

  /// Unless the client ends `in_order`, its peers may never take what the connections hold.
  void remove(Client& client, bool in_order);

  // Once it has no client, these end it, in this order.

  void close_connections();
  bool progress_until_closed();  ///< One round. Returns whether they are closed.
  void finish();

 private:
  struct Sweep {
    bool moved = false;
    bool may_run = false;
    bool is_sending = false;
  };

  void stop();
  void run();
  /// Lets UCX work, and serves the rings of the clients that have a call, or else of `all`.
  Sweep sweep(bool all);
  void tidy();
  bool progress();
  [[nodiscard]] bool is_closed() const;
  /// Also returns for the alarm, and after `timeout` if there is one.
  void wait_for_network(const timespec* timeout);

  const Direction direction_;

  std::mutex mutex_;  ///< Guards the members of this block.
  std::unique_ptr<UcxWorker> worker_;
  UcxRequest greeting_;
  std::list<std::shared_ptr<UcxConnection>> connections_;
  std::list<Client> clients_;
  std::list<UcxPeer> retired_;
  bool flushes_at_end_ = true;

  std::atomic<int> waiting_ = 0;  ///< For that mutex, which the thread would take again at once.
  Descriptor alarm_;
  std::atomic<bool> has_news_ = false;
  std::atomic<bool> is_awake_ = false;
  std::atomic<bool> stopping_ = false;
  std::mutex thread_mutex_;
  std::thread thread_;
};

}  // namespace venturi
