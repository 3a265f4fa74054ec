// TCP for start-up and for small control messages. Every socket is non-blocking.
#pragma once

#include <netinet/in.h>

#include <optional>
#include <span>
#include <string>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/portable.hpp"
#include "base/waiting.hpp"

namespace venturi {

/// Where a listener is, and the secret that a caller must show to be let in.
struct Invitation {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
  } address;
  u64 secret[2];
};

/// The address and the port.
std::string describe(const Invitation& invitation);

/// Thrown if a socket cannot even be opened, so that the other end has heard nothing.
struct NoSocket : Error {
  explicit NoSocket(const Error& cause) : Error(cause) {}
};

class Socket {
 public:
  Socket() = default;
  explicit Socket(Descriptor descriptor);

  /// Connects, and shows the secret and `rank`.
  static Socket connect(const Invitation& invitation, int rank, const Deadline& deadline);

  /// The bytes moved without waiting, or nothing once the connection has ended.
  std::optional<size_t> send_some(std::span<const u8> bytes);
  std::optional<size_t> receive_some(std::span<u8> bytes);

  /// These throw if the connection ends or the deadline passes.
  void send_all(const void* data, size_t bytes, const Deadline& deadline);
  void receive_all(void* data, size_t bytes, const Deadline& deadline);

  [[nodiscard]] int descriptor() const { return descriptor_.get(); }
  explicit operator bool() const { return static_cast<bool>(descriptor_); }

 private:
  Descriptor descriptor_;
};

/// Listens on a free port of the interface that NCCL would choose.
class Listener {
 public:
  struct Guest {
    Socket socket;
    int rank = 0;
  };

  Listener();

  [[nodiscard]] const Invitation& invitation() const { return invitation_; }
  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

  /// The next caller that shows the secret. Others are dropped.
  Guest accept(const Deadline& deadline);

 private:
  Descriptor descriptor_;
  Invitation invitation_{};
};

}  // namespace venturi
