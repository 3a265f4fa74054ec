// The receiving side: it finds the receive or the probe that MPI would match each offer with.
#pragma once

#include "base/waiting.hpp"
#include "dropin/mpi/messages/incoming.hpp"
#include "dropin/mpi/messages/policy.hpp"

namespace venturi::dropin::messages {

class Receiver {
 public:
  /// It borrows all. Messages that are to be unpacked take at most `budget_bytes`, unless there is
  /// only one.
  Receiver(Channel& channel, Coder& coder, const Policy& policy, const Contexts& contexts,
           u64 budget_bytes)
      : channel_(channel),
        coder_(coder),
        policy_(policy),
        contexts_(contexts),
        budget_bytes_(budget_bytes) {}

  [[nodiscard]] bool is_idle() const { return watched_.large.empty(); }

  [[nodiscard]] bool has_offers() const { return !offers_.empty(); }

  /// It is not yet posted.
  std::unique_ptr<Incoming> make(std::shared_ptr<Context> context, const Message& message,
                                 bool is_large) {
    return std::make_unique<Incoming>(channel_, watched_, std::move(context), message, is_large);
  }

  /// Gives MPI the held receives that a later receive or probe on `context` must not overtake.
  void release(const Context* context);
  void release_all();

  /// Each held receive costs a probe in every poll.
  [[nodiscard]] bool may_hold() const { return watched_.held.size() < 4; }

  /// The offer that a probe would find if MPI has nothing for it, or null.
  const Note* find(const Message& wanted);

  /// Has the sender give MPI a message that find() gave.
  void decline(const Note& offer);

  void on_note(const Note& note, bool is_away);

  /// Answers the offers that have a receive.
  void match(bool may_accept);
  void advance();

  /// After it, MPI needs nothing more of us to take all messages that have a receive.
  void hand_over();

 private:
  struct Offer {
    Note note;
    std::shared_ptr<Context> context;
    std::optional<Deadline> lagging;
    bool is_probed = false;
    bool is_withdrawn = false;  ///< It stays once probed, since MPI may not have its message yet.
  };
  using Offers = std::list<Offer>;

  enum class Turn : u8 { now, later, never };

  /// When the offer is the next message that a receive of `tag` would take from its source.
  Turn turn_of(Offer& offer, int tag);
  [[nodiscard]] static Incoming* first_receive_for(const Offer& offer);
  bool try_to_match(Offer& offer, bool may_accept);
  void answer(Incoming& receive, bool may_accept);
  void post_held_receives_with_messages();
  [[nodiscard]] bool has_room_for(u64 bytes) const;
  int free_chunk_tag();
  void refuse(const Note& offer);
  void tell_away(int peer);
  bool& is_told(int peer);

  Channel& channel_;
  Coder& coder_;
  const Policy& policy_;
  const Contexts& contexts_;
  u64 budget_bytes_;
  Watched watched_;
  Offers offers_;
  int last_chunk_tag_ = 0;
  /// For the ranks that have made an offer or have been told: whether they take us to be away.
  std::map<int, bool> is_told_;
};

}  // namespace venturi::dropin::messages
