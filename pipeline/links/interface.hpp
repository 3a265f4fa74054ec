// Chooses a network interface by the rules of NCCL_SOCKET_IFNAME.
#pragma once

#include <sys/socket.h>

#include <span>
#include <string>
#include <vector>

namespace venturi {

struct Interface {
  std::string name;
  sockaddr_storage address{};
};

/// The interfaces that are up, IPv4 first.
std::vector<Interface> list_interfaces();

/// `filter` is a comma-separated list of prefixes. A leading ^ excludes them, and a leading = asks
/// for whole names. Without a filter, InfiniBand comes first, and loopback and containers' last.
const Interface& choose_interface(std::span<const Interface> interfaces, std::string_view filter);

}  // namespace venturi
