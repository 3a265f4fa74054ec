#include "pipeline/transport/nccl/mesh.hpp"

#include <sys/epoll.h>

#include "base/error.hpp"

namespace venturi {

Mesh::Mesh(Bootstrap& bootstrap, size_t note_bytes, double timeout_seconds)
    : note_bytes_(note_bytes), peers_(static_cast<size_t>(bootstrap.ranks())) {
  std::optional<Listener> listener;
  bootstrap.together([&] {
    listener.emplace();
    epoll_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
    if (!epoll_) throw_errno("epoll_create1");
  });
  const std::vector<Invitation> invitations = bootstrap.gather(listener->invitation());
  const Deadline deadline(timeout_seconds);
  // A listener's backlog completes these, so no rank waits to accept from one that failed.
  bootstrap.together([&] {
    for (int peer = 0; peer < bootstrap.rank(); ++peer) {
      const Invitation& invitation = invitations[static_cast<size_t>(peer)];
      add_peer(peer, Socket::connect(invitation, bootstrap.rank(), deadline));
    }
  });
  bootstrap.together([&] {
    for (int peer = bootstrap.rank() + 1; peer < ranks(); ++peer) {
      Listener::Guest guest = listener->accept(deadline);
      add_peer(guest.rank, std::move(guest.socket));
    }
  });
}

void Mesh::add_peer(int rank, Socket socket) {
  epoll_event interest{.events = EPOLLIN, .data = {.u32 = static_cast<u32>(rank)}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket.descriptor(), &interest) != 0) {
    throw_errno("epoll_ctl");
  }
  peers_.at(static_cast<size_t>(rank)).socket = std::move(socket);
}

void Mesh::drop_peer(Peer& peer) {
  if (!peer.socket) return;
  // Closing alone would do neither while a forked child still holds the socket.
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, peer.socket.descriptor(), nullptr);
  shutdown(peer.socket.descriptor(), SHUT_WR);
  peer = {};
}

void Mesh::post(int peer, const void* note) {
  Peer& to = peers_[static_cast<size_t>(peer)];
  const auto* bytes = static_cast<const u8*>(note);
  if (to.socket) to.outbox.insert(to.outbox.end(), bytes, bytes + note_bytes_);
}

bool Mesh::flush() {
  bool flushed = true;
  for (Peer& peer : peers_) {
    if (peer.outbox.empty()) continue;
    // If the connection has ended, receive() reports that, after the peer's last notes.
    const size_t sent = peer.socket.send_some(peer.outbox).value_or(peer.outbox.size());
    peer.outbox.erase(peer.outbox.begin(), peer.outbox.begin() + static_cast<ptrdiff_t>(sent));
    flushed = flushed && peer.outbox.empty();
  }
  return flushed;
}

void Mesh::receive(const std::function<void(int peer, const u8* note)>& deliver) {
  std::array<epoll_event, 32> events;
  const int ready = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  for (int i = 0; i < ready; ++i) {
    const u32 rank = events[static_cast<size_t>(i)].data.u32;
    Peer& peer = peers_[rank];
    std::array<u8, 4 * kib> buffer;
    const std::optional<size_t> received = peer.socket.receive_some(buffer);
    if (!received) {
      drop_peer(peer);
      deliver(static_cast<int>(rank), nullptr);
      continue;
    }
    peer.inbox.insert(peer.inbox.end(), buffer.data(), buffer.data() + *received);
    size_t used = 0;
    for (; used + note_bytes_ <= peer.inbox.size(); used += note_bytes_) {
      deliver(static_cast<int>(rank), peer.inbox.data() + used);
    }
    peer.inbox.erase(peer.inbox.begin(), peer.inbox.begin() + static_cast<ptrdiff_t>(used));
  }
}

void Mesh::disconnect() {
  for (Peer& peer : peers_) drop_peer(peer);
}

}  // namespace venturi
