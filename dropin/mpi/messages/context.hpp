// What the two ends of a message know of the communicator that it is on.
#pragma once

#include <mpi.h>

#include <array>
#include <list>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "dropin/mpi/job.hpp"

namespace venturi::dropin::messages {

class Incoming;

/// The messages from one rank to another, by their tags' remainders. The counts wrap around.
struct Counts {
  std::array<u32, 16> by_remainder{};

  u32& of(int tag) { return by_remainder[static_cast<size_t>(tag) % by_remainder.size()]; }

  /// Whether these received messages lack one of `sent` that a receive of `tag` could take.
  [[nodiscard]] bool lag(const Counts& sent, int tag) const;
};

struct Context : std::enable_shared_from_this<Context> {
  Context(u64 its_id, MPI_Comm its_comm, std::vector<int> its_ranks)
      : id(its_id), comm(its_comm), ranks(std::move(its_ranks)) {}

  u64 id;                  ///< The same on all its ranks.
  MPI_Comm comm;           ///< Null once the program has freed it.
  std::vector<int> ranks;  ///< In the job.

  struct Peer {
    Counts sent;
    Counts received;
  };
  std::list<Incoming*> receives;  ///< Those that are pending, as they were posted.
  std::map<u64, u64> children;    ///< How many it has had, by their ranks.

  [[nodiscard]] bool has(int rank) const { return static_cast<size_t>(rank) < ranks.size(); }
  [[nodiscard]] int in_job(int rank) const { return ranks[static_cast<size_t>(rank)]; }
  Peer& peer(int rank) {
    const auto at = static_cast<size_t>(rank);
    return !peers_.empty() && peers_[at] ? *peers_[at] : add_peer(at);
  }

 private:
  Peer& add_peer(size_t rank);

  std::vector<std::unique_ptr<Peer>> peers_;  ///< Made at their first message.
};

/// MPI_COMM_WORLD and what is derived from it, apart from communicators of one rank or between
/// groups. Ranks make them in the same order, so they agree on the ids without a word.
class Contexts {
 public:
  void add(MPI_Comm comm, u64 id, std::vector<int> ranks);

  /// `tag` tells apart what threads make at the same time.
  void add_child(Context& parent, MPI_Comm child, std::vector<int> ranks, int tag);

  void remove(Context& context);

  /// Null if there is none.
  const std::shared_ptr<Context>& of(MPI_Comm comm) {
    return latest_ != nullptr && (*latest_)->comm == comm ? *latest_ : find(comm);
  }
  [[nodiscard]] std::shared_ptr<Context> with_id(u64 id) const;

 private:
  const std::shared_ptr<Context>& find(MPI_Comm comm);

  std::unordered_map<MPI_Comm, std::shared_ptr<Context>> by_comm_;
  std::unordered_map<u64, std::shared_ptr<Context>> by_id_;
  const std::shared_ptr<Context> none_;
  const std::shared_ptr<Context>* latest_ = nullptr;
};

}  // namespace venturi::dropin::messages
