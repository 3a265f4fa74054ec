// A TCP connection between each two ranks, for small notes of a fixed size.
#pragma once

#include <functional>
#include <vector>

#include "pipeline/transport/bootstrap.hpp"
#include "pipeline/transport/net/socket.hpp"

namespace venturi {

/// Not thread-safe, and never blocks once it is connected.
class Mesh {
 public:
  /// Collective. Nothing listens any more when it returns.
  Mesh(Bootstrap& bootstrap, size_t note_bytes, double timeout_seconds);

  /// Queues a note for the next flush(). A note to a peer that has gone is dropped.
  void post(int peer, const void* note);

  /// Sends what the sockets will take, and returns whether that was everything.
  bool flush();

  /// Passes on each note that has arrived, and then a null note if that peer's connection ended.
  void receive(const std::function<void(int peer, const u8* note)>& deliver);

  /// A descriptor that is readable while receive() has something to pass on.
  [[nodiscard]] int readiness() const { return epoll_.get(); }

  [[nodiscard]] int ranks() const { return static_cast<int>(peers_.size()); }

  void disconnect();

 private:
  struct Peer {
    Socket socket;
    std::vector<u8> outbox;
    std::vector<u8> inbox;  ///< The start of a note.
  };

  void add_peer(int rank, Socket socket);
  void drop_peer(Peer& peer);

  size_t note_bytes_;
  std::vector<Peer> peers_;
  Descriptor epoll_;
};

}  // namespace venturi
