#include "comm/bootstrap/rendezvous.hpp"

#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "comm/bootstrap/branches.hpp"

namespace venturi {
namespace {

constexpr u64 id_magic = 0x3144495254'4E4556;  // "VENTRID1"

/// What a rank says first. If it cannot take part, an objection follows.
struct Registration {
  int ranks;
  int objects;
  double timeout_seconds;
  Invitation own;  ///< Where its children, or the relay, call it.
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
      objection_ =
          Objection::of_system("another rank gave up while the communicator was being created");
      call_back();
    }
  }

 private:
  static constexpr double call_back_seconds = 20;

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
    } else if (!invitations_.emplace(guest.rank, registration.own).second) {
      objection_ = Objection::to_arguments(concat("two callers joined as rank ", guest.rank));
    } else if (registration.ranks != ranks_) {
      objection_ = Objection::to_arguments(
          concat("the ranks disagree about their number: ", ranks_, " and ", registration.ranks));
    }
    if (registration.objects != 0 ||
        Branch::of(guest.rank, registration.ranks).parent == Branch::relay) {
      guests_.emplace(guest.rank, std::move(guest.socket));
    } else {
      waiting_.emplace(guest.rank, registration.own);
    }
  }

  /// The ranks that are not its children have hung up, so that it needs few descriptors. Parents
  /// come first, and so hear from it before their children call.
  void call_back() noexcept {
    for (const auto& [rank, invitation] : std::exchange(waiting_, {})) {
      try {
        const Deadline deadline(call_back_seconds);
        Socket socket = Socket::connect(invitation, Branch::relay, deadline);
        socket.send_all(&objection_, sizeof(objection_), deadline);
        if (objection_) continue;
        socket.send_all(&invitations_.at(Branch::of(rank, ranks_).parent), sizeof(Invitation),
                        deadline);
      } catch (...) {
        objection_ = Objection::of_system(
            "a rank cannot be reached from the process that made the unique id");
      }
    }
  }

  void answer_guests() {
    call_back();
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
  std::multimap<int, Invitation> waiting_;  ///< For call_back().
  std::map<int, Invitation> invitations_;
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
        branch_(Branch::of(rank, ranks)) {
    std::optional<Listener> listener;
    if (!own && ranks > Branch::most_children) listener.emplace();
    socket_ = Socket::connect(invitation, rank, deadline_);
    const Registration registration{ranks, own ? 1 : 0, timeout_seconds,
                                    listener ? listener->invitation() : Invitation{}};
    socket_.send_all(&registration, sizeof(registration), deadline_);
    if (own) socket_.send_all(&own, sizeof(own), deadline_);
    const bool is_called_back = listener && branch_.parent != Branch::relay;
    if (is_called_back) socket_ = listener->accept(deadline_).socket;
    Objection objection;
    receive_answer(&objection, sizeof(objection));
    if (objection) {
      throw Error(objection.is_the_systems ? Status::system_error : Status::invalid_argument,
                  objection.text.str());
    }
    if (is_called_back) {
      Invitation parent{};
      socket_.receive_all(&parent, sizeof(parent), deadline_);
      socket_ = Socket::connect(parent, rank, deadline_);
    }
    while (listener && children_.size() < branch_.children().size()) {
      Listener::Guest child = listener->accept(deadline_);
      children_.emplace(child.rank, std::move(child.socket));
    }
  }

 private:
  void gather_bytes(const void* mine, void* all, size_t bytes_each) override {
    deadline_.restart();
    const auto record_of = [&](int rank) {
      return static_cast<u8*>(all) + bytes_each * static_cast<size_t>(rank);
    };
    std::memcpy(record_of(rank_), mine, bytes_each);
    for (const Branch& child : branch_.children())
      children_.at(child.head)
          .receive_all(record_of(child.head), record_of(child.end) - record_of(child.head),
                       deadline_);
    const auto bytes = static_cast<u32>(record_of(branch_.end) - record_of(rank_));
    if (branch_.parent == Branch::relay) socket_.send_all(&bytes, sizeof(bytes), deadline_);
    socket_.send_all(record_of(rank_), bytes, deadline_);
    const size_t all_bytes = bytes_each * static_cast<size_t>(ranks_);
    receive_answer(all, all_bytes);
    for (auto& [rank, child] : children_) child.send_all(all, all_bytes, deadline_);
  }

  void receive_answer(void* answer, size_t bytes) {
    socket_.receive_all(answer, bytes, deadline_);
    const std::lock_guard all_are_answered(*answering_);
  }

  Deadline deadline_;
  std::shared_ptr<std::mutex> answering_;
  Branch branch_;
  Socket socket_;  ///< To its parent.
  std::map<int, Socket> children_;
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
