// All point-to-point calls of a process whose messages may be compressed, or be on a GPU.
// docs/architecture.md has the protocol. No thread of ours moves a message on: every call that
// waits polls, and any other first hands everything to MPI.
#pragma once

#include <atomic>
#include <mutex>

#include "dropin/mpi/front.hpp"
#include "dropin/mpi/messages/receiver.hpp"
#include "dropin/mpi/messages/sender.hpp"
#include "dropin/mpi/messages/short_receives.hpp"

namespace venturi::dropin::messages {

/// Why large messages are forwarded, if none is ever offered.
inline Outcome reason_to_forward = Outcome::unserved;

inline Outcome outcome_of_plain(u64 bytes) {
  const bool is_small = bytes < least_offered_bytes && reason_to_forward != Outcome::observed;
  return is_small ? Outcome::small : reason_to_forward;
}

/// Its functions return MPI's codes, and take messages that move data.
class Exchange {
 public:
  /// Null if all calls go to MPI as they are.
  static inline Exchange* running = nullptr;

  /// That one, for a thread that begins a call of MPI's.
  static Exchange* entered() {
#ifndef OPEN_MPI
    if (running != nullptr && running->has_threads_) running->note_thread();
#endif
    return running;
  }

  /// Collective within the `job`, which is null if no message is ever offered.
  Exchange(const Job* job, const Options& options, const Front& front);

  /// For a scope, no other thread is in the exchange. Its functions take it themselves.
  class Lock;

  void close();
  [[nodiscard]] Policy& policy() { return policy_; }
  [[nodiscard]] Contexts& contexts() { return contexts_; }
  void count_into(Figures& figures) { sender_.figures = &figures; }

  /// Keeps the messages that matched probes have found from a receive or a probe of `wanted`.
  void protect_reserved(const Message& wanted);

  void forget(Context& context);

  void leave();
  void come_back();

  // Without a `request`, they wait.
  int send(const Message& message, Mode mode, MPI_Request* request);
  int receive(const Message& message, MPI_Request* request, MPI_Status* status);

  /// Either message may move no data. If it `replaces`, they have one buffer.
  int send_and_receive(const Message& sent, const Message& received, bool replaces,
                       MPI_Request* request, MPI_Status* status);

  /// Without `found`, it waits. With `matched`, it takes the message.
  int probe(const Message& wanted, int* found, MPI_Message* matched, MPI_Status* status);
  int receive_matched(const MpiBuffer& buffer, MPI_Message* matched, MPI_Request* request,
                      MPI_Status* status);

  /// For the program's persistent `handle`. Without a `mode` it is a receive.
  int start(const Message& message, std::optional<Mode> mode, MPI_Request handle);

  /// `stock` is the program's wait, and `test` the test that corresponds, which sets its argument.
  template <class Stock, class Test>
  int wait(std::span<MPI_Request> handles, const Stock& stock, const Test& test);

  template <class Stock>
  int test(std::span<MPI_Request> handles, const Stock& stock);

  int cancel(MPI_Request* handle);
  int let_go(MPI_Request* handle);

 private:
  /// Whether a call can block in MPI.
  [[nodiscard]] bool is_idle() const {
    return !has_threads_ && sender_.is_idle() && receiver_.is_idle() && !requests_.has_orphans() &&
           reserved_.empty();
  }
  void note_thread();
  bool attends();
  void poll() {
    if (!sender_.is_idle() || !receiver_.is_idle()) serve();
    if (requests_.has_orphans() && !requests_.is_swapped()) requests_.collect();
  }
  void serve();
  void hand_over();
  void let_others_in();

  /// How a transfer is begun.
  struct Start {
    MPI_Request* handle;
    bool is_persistent = false;  ///< Then the handle is given, and otherwise made.
    bool waits = false;          ///< The same call completes it.
  };

  class Both;

  /// An offer that a matched probe has found. Its receive is an ordinary one, unless another could
  /// take the message first. Then MPI has to match it after all.
  struct Reservation {
    Note offer;
    MPI_Comm comm;
    MPI_Message by_mpi = MPI_MESSAGE_NULL;
  };

  /// The scope of one of MPI's waits or tests.
  struct Completion {
    Completion(Exchange& exchange, std::span<MPI_Request> handles)
        : watch(exchange.short_receives_, handles), swap(exchange.requests_, handles) {}

    ShortReceives::Watch watch;
    Requests::Swap swap;
  };

  /// Makes an Incoming of each short receive, for whatever needs to see all receives.
  void track_short_receives();

  /// Its bytes, if MPI can have it as it is.
  std::optional<u64> plain_bytes_of(const Message& message);
  Outcome judge(const Message& message, Mode mode, const Payload& payload, bool waits);
  void note_sent(const Message& message, Outcome outcome, u64 bytes);
  void note_received(MPI_Comm comm, const MPI_Status& status);

  /// Whether a receive needs no Incoming.
  [[nodiscard]] bool is_only_counted(const Message& plain, const Context* context) const;
  int post_counted_receive(const Message& message, Context* context, MPI_Request* request);

  // For what MPI cannot have at once. Their callers pass copies, and so keep a short message in
  // registers: after a send, each store waits behind the one to the peer's cache line.
  int send_in_steps(const Message& message, Mode mode, MPI_Request* request);
  int receive_in_steps(const Message& message, MPI_Request* request, MPI_Status* status);
  int send_and_receive_in_steps(const Message& sent, const Message& received, bool replaces,
                                MPI_Request* request, MPI_Status* status);

  void clear_way_for(const Message& message);
  int begin_send(const Message& message, Mode mode, const Start& start,
                 std::optional<ElementType> element = std::nullopt);
  int begin_own_send(const Message& message, Mode mode, const Start& start, Payload payload,
                     Outcome outcome);
  int begin_receive(const Message& message, const Start& start);
  int begin_tracked_receive(const Message& message, const Start& start, bool is_plain);
  int begin_both(Message sent, const Message& received, bool replaces, bool waits, Both& both);
  int begin_matched(const MpiBuffer& buffer, MPI_Message* matched, const Start& start);
  void add_with_token(const Start& start, std::unique_ptr<Transfer> transfer);
  int await(MPI_Request* handle, MPI_Status* status);

  bool find_offer(const Message& wanted, MPI_Message* matched, MPI_Status* status);

  const Front& front_;
  bool has_threads_;
  std::recursive_mutex mutex_;
  std::atomic<int> waiting_threads_ = 0;
  int away_ = 0;
  Policy policy_;
  Contexts contexts_;
  Channel channel_;
  Coder coder_;
  Sender sender_;
  Receiver receiver_;
  Requests requests_;
  ShortReceives short_receives_;
  /// By the handle of an empty message to this rank, which stands for it.
  std::map<MPI_Message, Reservation> reserved_;
};

class Exchange::Lock {
 public:
  explicit Lock(Exchange& exchange) : mutex_(exchange.has_threads_ ? &exchange.mutex_ : nullptr) {
    if (mutex_ == nullptr || mutex_->try_lock()) return;
    ++exchange.waiting_threads_;
    mutex_->lock();
    --exchange.waiting_threads_;
  }
  ~Lock() {
    if (mutex_ != nullptr) mutex_->unlock();
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  std::recursive_mutex* mutex_;
};

template <class Stock, class Test>
int Exchange::wait(std::span<MPI_Request> handles, const Stock& stock, const Test& test) {
  for (;; let_others_in()) {
    const Lock lock(*this);
    poll();
    const Completion completion(*this, handles);
    if (is_idle() && completion.swap.all_are_ready()) return stock();
    int done = 0;
    if (const int code = test(&done); code != MPI_SUCCESS || done != 0) return code;
  }
}

template <class Stock>
int Exchange::test(std::span<MPI_Request> handles, const Stock& stock) {
  const Lock lock(*this);
  poll();
  const Completion completion(*this, handles);
  return stock();
}

}  // namespace venturi::dropin::messages
