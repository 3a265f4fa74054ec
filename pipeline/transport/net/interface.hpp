// Chooses network devices by NCCL's rules.
#pragma once

#include <sys/socket.h>

#include <span>
#include <string>
#include <vector>

#include "base/pci.hpp"
#include "base/portable.hpp"
#include "base/surroundings.hpp"

namespace venturi {

struct Interface {
  std::string name;
  sockaddr_storage address{.ss_family = AF_INET};
  sockaddr_storage netmask{};
  double gbps = 0;  ///< 0 where the system does not say, as for a loopback and many virtual ones.

  /// The bytes of its address, or with `masked` of its network's.
  [[nodiscard]] std::string address_bytes(bool masked = false) const;
};

/// The addresses of the interfaces that are up, IPv4 first.
std::vector<Interface> list_interfaces();

/// Those that NCCL's sockets may use, each once. It starts up over the first. Throws if there are
/// none.
std::vector<Interface> choose_interfaces(std::span<const Interface> interfaces,
                                         const Surroundings& surroundings);

/// Of those, the ones that carry data: the fastest.
std::vector<Interface> fastest_of(std::span<const Interface> interfaces);

/// The same for this host, or none if it has none.
std::vector<Interface> data_interfaces(const Surroundings& surroundings);

/// The active InfiniBand and RoCE ports that NCCL would use, each as "device:port".
std::vector<std::string> list_rdma_ports(const Surroundings& surroundings,
                                         const std::string& root = "/sys/class/infiniband");

/// Of such `ports`, those with the shortest way to a GPU.
std::vector<std::string> nearest_ports(const std::vector<std::string>& ports, const PciPlace& gpu,
                                       const std::filesystem::path& root = "/sys");

/// The rate in Gbit/s of those ports together, or without any that of the data interfaces.
double network_gbps(const Surroundings& surroundings);

}  // namespace venturi
