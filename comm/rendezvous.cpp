#include "comm/rendezvous.hpp"

#include <map>
#include <thread>

#include "base/error.hpp"

namespace venturi {
namespace {

constexpr u64 id_magic = 0x3144495254'4E4556;  // "VENTRID1"

/// What a rank says first.
struct Registration {
  std::int64_t ranks;
  double timeout_seconds;
};

/// The relay's answer to it: empty once all have joined.
using Objection = FixedText<160>;

class Relay {
 public:
  void serve(Listener listener) noexcept {
    try {
      const std::string objection = admit_ranks(std::move(listener));
      const Objection answer(objection);
      for (auto& [rank, socket] : guests_) socket.send_all(&answer, sizeof(answer), deadline_);
      while (objection.empty()) relay_gather();
    } catch (...) {
      // A rank left or timed out. The others learn it when their sockets close.
      guests_.clear();
    }
  }

 private:
  std::string admit_ranks(Listener listener) {
    std::int64_t ranks = 0;
    do {
      Listener::Guest guest = listener.accept(deadline_);
      Registration registration{};
      guest.socket.receive_all(&registration, sizeof(registration), deadline_);
      if (guests_.empty()) {
        ranks = registration.ranks;
        // Later than the ranks' own deadlines, whose message is the better one.
        deadline_ = Deadline(2 * registration.timeout_seconds);
      }
      const bool taken = guests_.contains(guest.rank);
      guests_.emplace(guest.rank, std::move(guest.socket));
      if (taken) return concat("two callers joined as rank ", guest.rank);
      if (registration.ranks != ranks) {
        return concat("the ranks disagree about their number: ", ranks, " and ",
                      registration.ranks);
      }
    } while (std::ssize(guests_) < ranks);
    return {};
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
    for (auto& [rank, socket] : guests_) socket.send_all(records.data(), records.size(), deadline_);
  }

  std::multimap<int, Socket> guests_;
  Deadline deadline_{0};
};

class RendezvousBootstrap final : public Bootstrap {
 public:
  RendezvousBootstrap(const Invitation& invitation, int rank, int ranks, double timeout_seconds)
      : rank_(rank),
        ranks_(ranks),
        deadline_(timeout_seconds),
        socket_(Socket::connect(invitation, rank, deadline_)) {
    const Registration registration{ranks, timeout_seconds};
    socket_.send_all(&registration, sizeof(registration), deadline_);
    Objection objection;
    socket_.receive_all(&objection, sizeof(objection), deadline_);
    if (!objection.str().empty()) throw Error(Status::invalid_argument, objection.str());
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int ranks() const override { return ranks_; }

 private:
  void gather_bytes(const void* mine, void* all, size_t bytes_each) override {
    deadline_.restart();
    const auto bytes = static_cast<u32>(bytes_each);
    socket_.send_all(&bytes, sizeof(bytes), deadline_);
    socket_.send_all(mine, bytes_each, deadline_);
    socket_.receive_all(all, bytes_each * static_cast<size_t>(ranks_), deadline_);
  }

  int rank_;
  int ranks_;
  Deadline deadline_;
  Socket socket_;
};

}  // namespace

UniqueId open_rendezvous() {
  Listener listener;
  const UniqueId id{id_magic, listener.invitation()};
  std::thread([](Listener own) { Relay().serve(std::move(own)); }, std::move(listener)).detach();
  return id;
}

std::unique_ptr<Bootstrap> join_rendezvous(const UniqueId& id, int rank, int ranks,
                                           double timeout_seconds) {
  if (id.magic != id_magic) {
    throw Error(Status::invalid_argument, "the unique id did not come from venturiGetUniqueId");
  }
  return std::make_unique<RendezvousBootstrap>(id.invitation, rank, ranks, timeout_seconds);
}

}  // namespace venturi
