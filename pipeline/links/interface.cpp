#include "pipeline/links/interface.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>

#include "base/error.hpp"

namespace venturi {
namespace {

/// An entry of the filter may end in ":port", which counts only for a device that has ports.
bool passes(const std::string& name, std::string_view filter, const std::string& port = "") {
  const bool excludes = filter.starts_with('^');
  if (excludes) filter.remove_prefix(1);
  const bool exact = filter.starts_with('=');
  if (exact) filter.remove_prefix(1);
  std::istringstream entries{std::string(filter)};
  for (std::string entry; std::getline(entries, entry, ',');) {
    const size_t colon = entry.find(':');
    if (colon != std::string::npos && !port.empty() && entry.substr(colon + 1) != port) continue;
    entry = entry.substr(0, colon);
    if (!entry.empty() && (exact ? name == entry : name.starts_with(entry))) return !excludes;
  }
  return excludes;
}

const Interface* first_passing(std::span<const Interface> interfaces, std::string_view filter) {
  const auto found = std::ranges::find_if(
      interfaces, [&](const Interface& interface) { return passes(interface.name, filter); });
  return found == interfaces.end() ? nullptr : &*found;
}

}  // namespace

std::vector<Interface> list_interfaces() {
  ifaddrs* head = nullptr;
  if (getifaddrs(&head) != 0) throw_errno("listing the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(head, freeifaddrs);
  std::vector<Interface> interfaces;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = head; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != family) continue;
      if ((entry->ifa_flags & IFF_RUNNING) == 0) continue;
      Interface& interface = interfaces.emplace_back(Interface{.name = entry->ifa_name});
      std::memcpy(&interface.address, entry->ifa_addr,
                  family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
    }
  }
  return interfaces;
}

const Interface& choose_interface(std::span<const Interface> interfaces, std::string_view filter) {
  if (!filter.empty()) {
    if (const Interface* chosen = first_passing(interfaces, filter)) return *chosen;
    throw Error(Status::system_error,
                "no network interface that is up matches NCCL_SOCKET_IFNAME=", filter);
  }
  for (const std::string_view preference : {"ib", "^docker,lo,virbr", "docker", "lo", "virbr"}) {
    if (const Interface* chosen = first_passing(interfaces, preference)) return *chosen;
  }
  throw Error(Status::system_error, "no network interface is up");
}

std::vector<std::string> list_rdma_ports(const Surroundings& surroundings,
                                         const std::string& root) {
  using std::filesystem::directory_iterator;
  std::vector<std::string> ports;
  if (surroundings.rdma_disabled) return ports;
  std::error_code absent;
  for (const auto& device : directory_iterator(root, absent)) {
    for (const auto& port : directory_iterator(device.path() / "ports", absent)) {
      const std::string name = device.path().filename();
      const std::string number = port.path().filename();
      std::string state;
      std::getline(std::ifstream(port.path() / "state"), state);
      const std::string& filter = surroundings.rdma_devices;
      if (state.ends_with(": ACTIVE") && (filter.empty() || passes(name, filter, number))) {
        ports.push_back(concat(name, ':', number));
      }
    }
  }
  std::ranges::sort(ports);
  return ports;
}

double network_gbps(const Surroundings& surroundings, const std::string& root) {
  const auto number_in = [](const std::string& path) {
    double number = 0;
    std::ifstream(path) >> number;
    return std::max(number, 0.0);
  };
  double total = 0;
  for (std::string port : list_rdma_ports(surroundings, root + "/infiniband")) {
    port.replace(port.rfind(':'), 1, "/ports/");
    total += number_in(concat(root, "/infiniband/", port, "/rate"));
  }
  if (total > 0) return total;
  try {
    const std::vector<Interface> interfaces = list_interfaces();
    const Interface& interface = choose_interface(interfaces, surroundings.socket_interfaces);
    return number_in(concat(root, "/net/", interface.name, "/speed")) / 1000;
  } catch (const Error&) {
    return 0;  // A link that needs the interface says so.
  }
}

}  // namespace venturi
