// How the mock of NCCL moves bytes: over MPI, with as much buffering as NCCL's sockets have.
#pragma once

#include <mpi.h>

#include <atomic>
#include <list>
#include <memory>

#include "tools/support/reference.hpp"

namespace venturi::mock {

/// What a communicator shares with its messages, which can outlive it.
struct Ranks {
  /// It is never freed, or a later communicator could get the messages that nobody received.
  explicit Ranks(MPI_Comm adopted);

  MPI_Comm mpi;
  int own = 0;
  int count = 0;
  std::atomic<bool> aborted = false;
};

/// Collectives never match sends and receives.
enum class Channel : u8 { point_to_point, collective };

struct Sent;

/// Sends and receives that advance side by side.
class Exchange {
 public:
  enum class End : u8 { complete, aborted, truncated };

  /// Copies the data at once.
  void send(const std::shared_ptr<Ranks>& ranks, Channel channel, int to, const void* data,
            size_t bytes);

  void receive(const std::shared_ptr<Ranks>& ranks, Channel channel, int from, void* data,
               size_t bytes);

  /// Until each message has arrived, and each one sent is received or buffered.
  End wait();

 private:
  struct Receive {
    std::shared_ptr<Ranks> ranks;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  std::list<std::shared_ptr<Sent>> sends_;
  std::list<Receive> receives_;
};

}  // namespace venturi::mock
