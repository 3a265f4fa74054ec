#include "comm/bootstrap/rendezvous.hpp"

#include <map>
#include <mutex>
#include <thread>

#include "base/error.hpp"
#include "base/limits.hpp"

namespace venturi {
namespace {

constexpr u64 id_magic = 0x3144495254'4E4556;  // "VENTRID1"

/// What a rank says first. If it cannot take part, an objection follows.
struct Registration {
  int ranks;
  int objects;
  double timeout_seconds;
};

/// The relay's answer to it: empty once all have joined.
struct Objection {
  FixedText<159> text;
  bool is_the_systems = false;  ///< And not the arguments'.

  explicit operator bool() const { return !text.str().empty(); }

  static Objection to_arguments(const std::string& text) { return {FixedText<159>(text)}; }
  static Objection of_system(const std::string& text) { return {FixedText<159>(text), true}; }
};

/// A relay holds its mutex while it answers. A rank of the same process waits for that before it
/// goes on, since it might end the process while other ranks have yet to hear why.
std::shared_ptr<std::mutex> answering_mutex(const Invitation& invitation) {
  struct Known {
    std::mutex mutex;
    std::map<std::pair<pid_t, u64>, std::weak_ptr<std::mutex>> by_relay;
  };
  static auto* const known = new Known;
  const std::lock_guard lock(known->mutex);
  std::erase_if(known->by_relay, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<std::mutex>& entry = known->by_relay[{getpid(), invitation.secret[0]}];
  std::shared_ptr<std::mutex> mutex = entry.lock();
  if (!mutex) entry = mutex = std::make_shared<std::mutex>();
  return mutex;
}

class Relay {
 public:
  explicit Relay(Listener listener)
      : answering_(answering_mutex(listener.invitation())), listener_(std::move(listener)) {}

  void serve() noexcept {
    try {
      admit_ranks();
      while (!objection_) relay_gather();
    } catch (...) {
      // A rank left or timed out. The others learn it when their sockets close.
      guests_.clear();
    }
  }

 private:
  void admit_ranks() {
    try {
      while (awaits_ranks()) admit_rank();
    } catch (const Error& error) {
      if (error.status() != Status::system_error) throw;
      objection_ =
          Objection::of_system(concat("in the process that made the unique id: ", error.what()));
      return turn_all_away();
    }
    listener_.reset();
    const std::lock_guard lock(*answering_);
    answer_guests();
  }

  [[nodiscard]] bool awaits_ranks() const {
    return registered_ == 0 || (registered_ < ranks_ && (!objection_ || objection_.is_the_systems));
  }

  void admit_rank() {
    Listener::Guest guest = listener_->accept(deadline_);
    Registration registration{};
    guest.socket.receive_all(&registration, sizeof(registration), deadline_);
    if (registered_++ == 0) {
      ranks_ = registration.ranks;
      // Later than the ranks' own deadlines, whose message is the better one.
      deadline_ = Deadline(2 * registration.timeout_seconds);
    }
    if (registration.objects != 0) {
      guest.socket.receive_all(&objection_, sizeof(objection_), deadline_);
    } else if (guests_.contains(guest.rank)) {
      objection_ = Objection::to_arguments(concat("two callers joined as rank ", guest.rank));
    } else if (registration.ranks != ranks_) {
      objection_ = Objection::to_arguments(
          concat("the ranks disagree about their number: ", ranks_, " and ", registration.ranks));
    }
    guests_.emplace(guest.rank, std::move(guest.socket));
  }

  void answer_guests() {
    for (auto& [rank, socket] : guests_)
      socket.send_all(&objection_, sizeof(objection_), deadline_);
  }

  /// One at a time, which takes a single descriptor.
  void turn_all_away() {
    const std::lock_guard lock(*answering_);
    answer_guests();
    guests_.clear();
    run_with_own_descriptors(
        [&] {
          // They are of this thread's table, so no other thread may close them.
          const std::shared_ptr<void> at_end(nullptr, [&](void*) { guests_.clear(); });
          for (; awaits_ranks(); guests_.clear()) {
            admit_rank();
            answer_guests();
          }
        },
        listener_->descriptor());
  }

  void relay_gather() {
    deadline_.restart();
    std::vector<u8> records;
    for (auto& [rank, socket] : guests_) {
      u32 bytes = 0;
      socket.receive_all(&bytes, sizeof(bytes), deadline_);
      records.resize(records.size() + bytes);
      socket.receive_all(records.data() + records.size() - bytes, bytes, deadline_);
    }
    const std::lock_guard lock(*answering_);
    for (auto& [rank, socket] : guests_) socket.send_all(records.data(), records.size(), deadline_);
  }

  std::shared_ptr<std::mutex> answering_;
  std::optional<Listener> listener_;
  std::multimap<int, Socket> guests_;
  int registered_ = 0;
  int ranks_ = 0;
  Objection objection_;
  Deadline deadline_{0};
};

class RendezvousBootstrap final : public Bootstrap {
 public:
  /// With an objection of its `own`, it throws like all the other ranks.
  RendezvousBootstrap(const Invitation& invitation, int rank, int ranks, double timeout_seconds,
                      const Objection& own = {})
      : Bootstrap(rank, ranks),
        deadline_(timeout_seconds),
        answering_(answering_mutex(invitation)),
        socket_(Socket::connect(invitation, rank, deadline_)) {
    const Registration registration{ranks, own ? 1 : 0, timeout_seconds};
    socket_.send_all(&registration, sizeof(registration), deadline_);
    if (own) socket_.send_all(&own, sizeof(own), deadline_);
    Objection objection;
    receive_answer(&objection, sizeof(objection));
    if (!objection) return;
    throw Error(objection.is_the_systems ? Status::system_error : Status::invalid_argument,
                objection.text.str());
  }

 private:
  void gather_bytes(const void* mine, void* all, size_t bytes_each) override {
    deadline_.restart();
    const auto bytes = static_cast<u32>(bytes_each);
    socket_.send_all(&bytes, sizeof(bytes), deadline_);
    socket_.send_all(mine, bytes_each, deadline_);
    receive_answer(all, bytes_each * static_cast<size_t>(ranks_));
  }

  void receive_answer(void* answer, size_t bytes) {
    socket_.receive_all(answer, bytes, deadline_);
    const std::lock_guard all_are_answered(*answering_);
  }

  Deadline deadline_;
  std::shared_ptr<std::mutex> answering_;
  Socket socket_;
};

/// For a rank that cannot open a socket. Without this, the others would wait for their deadline.
void object(const Invitation& invitation, int rank, int ranks, double timeout_seconds,
            const Error& cause) {
  const Objection own = Objection::of_system(concat("on rank ", rank, ": ", cause.what()));
  try {
    run_with_own_descriptors(
        [&] { const RendezvousBootstrap refused(invitation, rank, ranks, timeout_seconds, own); });
  } catch (const Error&) {
    return;  // The relay's answer, or why it is out of reach. Neither says more than the cause.
  }
}

}  // namespace

UniqueId open_rendezvous() {
  Listener listener;
  const UniqueId id{id_magic, listener.invitation()};
  std::thread([](Relay relay) { relay.serve(); }, Relay(std::move(listener))).detach();
  return id;
}

std::unique_ptr<Bootstrap> join_rendezvous(const UniqueId& id, int rank, int ranks,
                                           double timeout_seconds) {
  if (id.magic != id_magic) {
    throw Error(Status::invalid_argument, "the unique id did not come from venturiGetUniqueId");
  }
  try {
    return std::make_unique<RendezvousBootstrap>(id.invitation, rank, ranks, timeout_seconds);
  } catch (const NoSocket& cause) {
    object(id.invitation, rank, ranks, timeout_seconds, cause);
    throw;
  }
}

}  // namespace venturi
