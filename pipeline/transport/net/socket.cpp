#include "pipeline/transport/net/socket.hpp"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/random.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/error.hpp"
#include "base/options.hpp"
#include "pipeline/transport/bootstrap.hpp"
#include "pipeline/transport/net/interface.hpp"

namespace venturi {
namespace {

struct Greeting {
  u64 secret[2];
  std::int64_t rank;
};

socklen_t address_bytes(const Invitation& invitation) {
  return invitation.address.any.sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
}

Descriptor open_socket(const Invitation& invitation) {
  Descriptor descriptor(
      socket(invitation.address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!descriptor) throw NoSocket(errno_error("opening a socket"));
  return descriptor;
}

void wait_for(int descriptor, short event, const Deadline& deadline) {
  constexpr int slice_ms = 100;
  pollfd request{descriptor, event, 0};
  while (poll(&request, 1, slice_ms) <= 0) {
    if (deadline.expired()) throw_start_up_timeout(deadline);
  }
}

std::optional<size_t> bytes_moved(ssize_t result) {
  if (result > 0) return static_cast<size_t>(result);
  if (result < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  return std::nullopt;
}

size_t unless_ended(std::optional<size_t> moved) {
  if (moved) return *moved;
  throw Error(Status::remote_error,
              "another rank gave up while the communicator was being created");
}

}  // namespace

std::string describe(const Invitation& invitation) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(&invitation.address.any, address_bytes(invitation), host.data(), host.size(),
              port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return concat(host.data(), " port ", port.data());
}

Socket::Socket(Descriptor descriptor) : descriptor_(std::move(descriptor)) {
  const int on = 1;
  setsockopt(descriptor_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
}

Socket Socket::connect(const Invitation& invitation, int rank, const Deadline& deadline) {
  Socket socket(open_socket(invitation));
  int failure = 0;
  if (::connect(socket.descriptor(), &invitation.address.any, address_bytes(invitation)) != 0) {
    failure = errno;
  }
  if (failure == EINPROGRESS) {
    wait_for(socket.descriptor(), POLLOUT, deadline);
    socklen_t length = sizeof(failure);
    getsockopt(socket.descriptor(), SOL_SOCKET, SO_ERROR, &failure, &length);
  }
  if (failure != 0) {
    const std::string action = concat("connecting to ", describe(invitation));
    errno = failure;
    throw_errno(action);
  }
  const Greeting greeting{{invitation.secret[0], invitation.secret[1]}, rank};
  socket.send_all(&greeting, sizeof(greeting), deadline);
  return socket;
}

std::optional<size_t> Socket::send_some(std::span<const u8> bytes) {
  return bytes_moved(send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
}

std::optional<size_t> Socket::receive_some(std::span<u8> bytes) {
  return bytes_moved(recv(descriptor(), bytes.data(), bytes.size(), 0));
}

void Socket::send_all(const void* data, size_t bytes, const Deadline& deadline) {
  for (std::span rest(static_cast<const u8*>(data), bytes); !rest.empty();) {
    wait_for(descriptor(), POLLOUT, deadline);
    rest = rest.subspan(unless_ended(send_some(rest)));
  }
}

void Socket::receive_all(void* data, size_t bytes, const Deadline& deadline) {
  for (std::span rest(static_cast<u8*>(data), bytes); !rest.empty();) {
    wait_for(descriptor(), POLLIN, deadline);
    rest = rest.subspan(unless_ended(receive_some(rest)));
  }
}

Listener::Listener() {
  const Interface interface = choose_interfaces(list_interfaces(), read_surroundings()).front();
  std::memcpy(&invitation_.address, &interface.address, sizeof(invitation_.address));
  if (getrandom(invitation_.secret, sizeof(invitation_.secret), 0) < 0) throw_errno("getrandom");
  descriptor_ = open_socket(invitation_);
  socklen_t length = address_bytes(invitation_);
  if (bind(descriptor_.get(), &invitation_.address.any, length) != 0 ||
      listen(descriptor_.get(), SOMAXCONN) != 0 ||
      getsockname(descriptor_.get(), &invitation_.address.any, &length) != 0) {
    throw_errno(concat("listening on interface ", interface.name));
  }
}

Listener::Guest Listener::accept(const Deadline& deadline) {
  constexpr double greeting_seconds = 10;
  for (;;) {
    wait_for(descriptor_.get(), POLLIN, deadline);
    Descriptor caller(accept4(descriptor_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!caller) {
      if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) continue;
      throw_errno("accepting a connection");
    }
    Socket socket(std::move(caller));
    Greeting greeting{};
    try {
      socket.receive_all(&greeting, sizeof(greeting), Deadline(greeting_seconds));
    } catch (const Error&) {
      continue;  // A port scanner, say.
    }
    if (std::memcmp(greeting.secret, invitation_.secret, sizeof(greeting.secret)) == 0) {
      return {std::move(socket), static_cast<int>(greeting.rank)};
    }
  }
}

}  // namespace venturi
