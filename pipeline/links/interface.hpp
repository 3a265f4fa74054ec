// Chooses network devices by the rules of NCCL_SOCKET_IFNAME and NCCL_IB_HCA.
#pragma once

#include <sys/socket.h>

#include <span>
#include <string>
#include <vector>

#include "base/options.hpp"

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

/// The active InfiniBand and RoCE ports that NCCL would use, each as "device:port".
std::vector<std::string> list_rdma_ports(const Surroundings& surroundings,
                                         const std::string& root = "/sys/class/infiniband");

/// The rate in Gbit/s of those ports together, or without any of the interface for sockets. It is 0
/// where the system does not say, as for a loopback and many virtual devices.
double network_gbps(const Surroundings& surroundings, const std::string& root = "/sys/class");

}  // namespace venturi
