// The `ucx` link: a thread that is the consumer of a rank's outboxes, and one that is the producer
// of its inboxes. They move the slots by UCX, and never call CUDA. Over TCP a core copies only
// about 16 Gbit/s, so a faster network, or one of several interfaces, gets several such pairs, or
// *stripes*, which take the slots in turn.
//
// A process's communicators share its stripes and their connections. This header needs no UCX.
#pragma once

#include "pipeline/transport/transport.hpp"

namespace venturi {

using UcxAddress = std::array<u8, 4 * kib>;

/// Of a stripe's workers.
struct UcxAddresses {
  UcxAddress sender;
  UcxAddress receiver;
};

/// A stripe's connections to one of another rank. It keeps its stripe open.
class UcxPath {
 public:
  virtual ~UcxPath() = default;

  /// Whether the other end has answered. Throws if it cannot be reached.
  [[nodiscard]] virtual bool is_up() const = 0;
};

class UcxStripe {
 public:
  virtual ~UcxStripe() = default;
  [[nodiscard]] virtual UcxAddresses addresses() const = 0;

  /// Starts to connect, unless it is connected.
  virtual std::shared_ptr<UcxPath> connect(const UcxAddresses& peer) = 0;
};

/// The stripe with this `number` on one of the data_interfaces(), and the RDMA ports nearest the
/// `gpu`. Throws, saying why, if UCX cannot be had.
std::shared_ptr<UcxStripe> open_ucx(const std::optional<DeviceIdentity>& gpu, size_t interface = 0,
                                    size_t number = 0);

/// The way to one rank.
struct UcxRoute {
  int peer = 0;
  u32 number = 0;  ///< The one that the peer's process has given this communicator.
  std::vector<std::shared_ptr<UcxPath>> paths;  ///< By stripe.
};

struct UcxRoutes {
  u32 number = 0;
  std::vector<UcxRoute> routes;
  size_t interfaces = 1;  ///< Those that the stripes use, the same on all ranks.
};

}  // namespace venturi
