// The private communicator on which ranks agree on messages, and send their chunks.
#pragma once

#include <list>

#include "dropin/mpi/messages/context.hpp"
#include "dropin/mpi/messages/stock.hpp"

namespace venturi::dropin::messages {

struct Note {
  enum Kind : u8 {
    offer,       ///< The sender holds a message back.
    withdrawal,  ///< It has given it to MPI after all.
    acceptance,
    refusal,
    away,  ///< The receiver may be in a call in which it cannot answer.
    back,
  };

  Kind kind;
  bool on_device = false;  ///< In an acceptance: where the chunks are decoded.
  int from = 0;            ///< The writer's rank in the job.
  u64 id = 0;              ///< The sender's number for the message.
  int tag = 0;             ///< In an offer the message's, and in an acceptance its chunks'.

  // In an offer.
  int source = 0;
  u64 context = 0;
  u64 bytes = 0;
  u64 chunk_bytes = 0;
  Counts earlier;
};

class Channel {
 public:
  static constexpr int first_chunk_tag = 2;

  /// Collective.
  explicit Channel(MPI_Comm parent);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  /// Collective. It reads all that is on its way, since MPI warns of what is left.
  void close();

  [[nodiscard]] int rank() const { return rank_; }

  /// Whether a rank counts as away until it has answered. Among few, it can tell all when it is.
  [[nodiscard]] bool presumes_away() const { return sent_counts_.size() > 64; }

  [[nodiscard]] Message to(int peer, int tag) const { return {{}, peer, tag, comm_}; }
  [[nodiscard]] Message to_self() const { return to(rank_, own_tag); }

  /// One that no other message has. MPI_Mrecv() of no bytes ends it.
  MPI_Message make_matched_handle() const;

  void send(int peer, Note note);
  std::optional<Note> receive();

 private:
  static constexpr int note_tag = 0;
  static constexpr int own_tag = 1;

  struct Sent {
    Note note;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  std::list<Sent> sent_;
  std::vector<u64> sent_counts_;
  u64 received_count_ = 0;
  Note arriving_{};
  MPI_Request arrival_ = MPI_REQUEST_NULL;
};

}  // namespace venturi::dropin::messages
