// Puts transfers in an order on which both ends agree, for a transport that runs them in order.
//
// NCCL runs a communicator's kernels one after another, and a kernel waits for its peers. Ranks
// that launch in different orders would deadlock, and so would a launch toward a rank that is not
// in a call yet. So each transfer gets a *round* number. Each rank launches its rounds in rising
// order, each as one group, in which the transfers run side by side. The lowest unfinished round
// then always has all its ranks, and finishes.
//
//   receiver: credit            it is in a call, and has a slot
//   sender:   offer(size, p)    p is no round that the sender has launched
//   receiver: accept(r)         r >= p, and is no round that the receiver has launched
//
// Until the answer comes, the sender launches no round from p on, since r may be any of them.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "pipeline/plan/operation.hpp"
#include "pipeline/plan/plan.hpp"

namespace venturi {

struct Note {
  enum class Kind : u8 { signature, credit, offer, accept, farewell };

  Kind kind{};
  Channel channel{};
  u16 reserved = 0;
  u32 frame_bytes = 0;
  u64 round = 0;
  Signature signature{};
};

struct Transfer {
  RingId ring;
  const u8* source = nullptr;  ///< Set for a send.
  u8* destination = nullptr;   ///< Set for a receive.
  size_t bytes = 0;
};

class RoundScheduler {
 public:
  using Post = std::function<void(int peer, const Note& note)>;

  explicit RoundScheduler(Post post) : post_(std::move(post)) {}

  void send(RingId ring, const u8* frame, size_t bytes);
  void receive(RingId ring, u8* slot, size_t capacity);

  /// Takes a credit, an offer or an accept. Throws if it breaks the protocol.
  void on_note(int peer, const Note& note);

  /// The transfers to launch next, or none. Calling it late lets more transfers share a round.
  std::vector<Transfer> close_round();

 private:
  struct Offer {
    Transfer transfer;
    u64 proposal;
  };

  struct Outgoing {
    std::deque<Transfer> waiting;
    std::deque<Offer> offered;
    size_t credits = 0;
    u64 last_round = 0;
  };

  struct Incoming {
    std::deque<Transfer> slots;
    u64 last_round = 0;
  };

  void make_offers(Outgoing& out);
  void on_offer(RingId ring, const Note& note);
  void on_accept(RingId ring, const Note& note);

  Post post_;
  std::map<RingId, Outgoing> outgoing_;
  std::map<RingId, Incoming> incoming_;
  std::multiset<u64> unanswered_;
  std::map<u64, std::vector<Transfer>> agreed_;
  /// Rounds are compared, so they must not wrap, and at a million a second they take 500,000 years
  /// to. They start where a number that was cut to 32 bits would show at once.
  u64 first_open_round_ = 0xFFFFFFFA;
};

}  // namespace venturi
