// The sending side: it holds large messages back, offers them, and sends each the way that the
// answer says.
#pragma once

#include <list>

#include "base/waiting.hpp"
#include "dropin/mpi/messages/channel.hpp"
#include "dropin/mpi/messages/chunks.hpp"
#include "dropin/mpi/messages/policy.hpp"
#include "dropin/mpi/messages/requests.hpp"

namespace venturi::dropin::messages {

class Sender;

/// A send that is offered, or that goes from a host copy.
class Outgoing final : public Transfer {
 public:
  Outgoing(Sender& sender, const Message& message, Mode mode, Payload payload);

  bool is_ready() override { return !is_held_ && !chunks_; }
  bool leave_to_mpi() override;

  /// Returns MPI's code.
  int post();

 private:
  friend Sender;

  [[nodiscard]] bool goes_to(MPI_Comm comm, int peer) const {
    return message_.comm == comm && message_.peer == peer;
  }

  Sender& sender_;
  Payload payload_;
  Message message_;
  Mode mode_;
  std::optional<HostCopy> copy_;

  // If it is offered.
  u64 id_ = 0;
  u64 chunk_bytes_ = 0;
  int peer_ = 0;  ///< In the job.
  bool is_held_ = false;
  std::optional<Deadline> waiting_;
  std::optional<OutgoingChunks> chunks_;
};

class Sender {
 public:
  /// It borrows all three.
  Sender(Channel& channel, Coder& coder, const Policy& policy)
      : channel_(channel), coder_(coder), policy_(policy) {}

  /// Where it counts the messages that it has offered.
  Figures* figures = &own_figures();

  [[nodiscard]] bool is_idle() const { return held_.empty() && crossing_.empty(); }

  /// Whether it is time to make an offer that the policy wants.
  bool tries(int peer, int device);

  /// It borrows `send` until that is ready.
  void offer(Outgoing& send, Context& context);

  [[nodiscard]] u64 held_bytes(MPI_Comm comm, int peer) const;

  /// Gives MPI the held messages that one to `peer` on `comm` must not overtake, up to `last`.
  void release(MPI_Comm comm, int peer, const Outgoing* last = nullptr);

  void on_note(const Note& note);
  void advance();

  /// After it, MPI needs nothing more of us to complete all sends.
  void hand_over();

 private:
  struct Peer {
    std::optional<bool> is_away;  ///< By its last note.
    u32 misses = 0;               ///< Offers in a row that saved nothing.
    u32 to_skip = 0;
  };

  void note_result(int rank, bool has_gained);
  void withdraw(Outgoing& send);
  void start(Outgoing& send, const Note& acceptance);
  [[nodiscard]] bool has_waited_enough(Outgoing& send);

  Channel& channel_;
  Coder& coder_;
  const Policy& policy_;
  u64 offers_ = 0;
  std::list<Outgoing*> held_;
  std::vector<Outgoing*> crossing_;
  std::map<int, Peer> peers_;
};

}  // namespace venturi::dropin::messages
