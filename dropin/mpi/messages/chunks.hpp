// A message that both ends have agreed on, as it crosses.
//
// Each chunk is one message of MPI's: a frame if that is shorter, or else the raw bytes. So its
// length tells which, and either fits the chunk's own place in the receiver's buffer. That lets
// each end hand all that is left to MPI, without a word to the other.
#pragma once

#include <deque>

#include "dropin/figures.hpp"
#include "dropin/mpi/messages/coder.hpp"
#include "dropin/mpi/messages/payload.hpp"

namespace venturi::dropin::messages {

class Chunks {
 public:
  /// It borrows the coder, and the array of `bytes` at `data`.
  struct Plan {
    Coder* coder;
    Message address;
    u8* data;
    int device;
    u64 bytes;
    u64 chunk_bytes;
  };

  explicit Chunks(const Plan& plan) : plan_(plan) {}

  [[nodiscard]] bool is_done() const { return next_ == plan_.bytes && flights_.empty(); }
  [[nodiscard]] bool has_failed() const { return has_failed_; }
  [[nodiscard]] int tag() const { return plan_.address.tag; }

 protected:
  struct Flight {
    std::span<u8> chunk;
    Slot slot;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  [[nodiscard]] bool has_room(size_t window) const {
    return next_ < plan_.bytes && flights_.size() < window;
  }
  Flight& begin_flight(Slot slot);

  /// The other chunks still cross after a failure, or the peer would wait for them.
  template <class Step>
  void attempt(const Step& step);

  Plan plan_;
  u64 next_ = 0;
  std::deque<Flight> flights_;
  bool has_failed_ = false;
};

class OutgoingChunks : public Chunks {
 public:
  /// `work` has the type and the schemes.
  OutgoingChunks(const Plan& plan, const codec::Work& work, Coded& figures)
      : Chunks(plan), work_(work), figures_(figures) {}

  /// Encodes at most one, so that MPI gets its turn between two.
  void advance(size_t window);

  /// Sends the rest raw.
  void hand_over();

  [[nodiscard]] bool has_shrunk() const { return wire_bytes_ < plan_.bytes - plan_.bytes / 32; }

 private:
  void send(Slot slot);

  codec::Work work_;
  Coded& figures_;
  u64 wire_bytes_ = 0;
};

class IncomingChunks : public Chunks {
 public:
  /// Chunks without a slot arrive in `landing`, which is host memory, and may be the array.
  IncomingChunks(const Plan& plan, u8* landing) : Chunks(plan), landing_(landing) {}

  /// Takes back the receives of chunks that will not come.
  ~IncomingChunks();
  IncomingChunks(const IncomingChunks&) = delete;
  IncomingChunks& operator=(const IncomingChunks&) = delete;

  void advance();

  /// Posts the rest.
  void hand_over();

 private:
  void post(Slot slot);
  [[nodiscard]] u8* place_of(const Flight& flight) const;

  u8* landing_;
};

}  // namespace venturi::dropin::messages
