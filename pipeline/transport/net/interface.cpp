#include "pipeline/transport/net/interface.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>

#include "base/error.hpp"

namespace venturi {
namespace {

constexpr int any_port = -1;

/// `filter` is a comma-separated list of "prefix:port:rail:plane", of which only the prefix is
/// needed. A leading ^ excludes them, and a = after that asks for whole names.
bool passes(const std::string& name, std::string_view filter, int port = any_port) {
  const bool excludes = filter.starts_with('^');
  if (excludes) filter.remove_prefix(1);
  const bool exact = filter.starts_with('=');
  if (exact) filter.remove_prefix(1);
  bool has_entries = false;
  std::istringstream entries{std::string(filter)};
  for (std::string entry; std::getline(entries, entry, ',');) {
    std::istringstream fields(entry);
    std::string prefix;
    std::string digits;
    std::getline(fields, prefix, ':');
    std::getline(fields, digits, ':');
    if (prefix.empty()) continue;
    has_entries = true;
    const long named = digits.empty() ? any_port : std::strtol(digits.c_str(), nullptr, 10);
    if (port != any_port && named != any_port && named != port) continue;
    if (exact ? name == prefix : name.starts_with(prefix)) return !excludes;
  }
  return has_entries == excludes;
}

sockaddr_storage stored(const sockaddr* address) {
  sockaddr_storage copy{};
  if (address != nullptr) {
    std::memcpy(&copy, address,
                address->sa_family == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in));
  }
  return copy;
}

/// `text` is "host:port" or "[address]:port".
bool is_in_network_of(const Interface& interface, const std::string& text) {
  std::string host = text.substr(0, text.rfind(':'));
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  addrinfo* head = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, nullptr, &head) != 0) return false;
  const Interface there{.address = stored(head->ai_addr), .netmask = interface.netmask};
  freeaddrinfo(head);
  return there.address_bytes(true) == interface.address_bytes(true);
}

double number_in(const std::string& path) {
  double number = 0;
  std::ifstream(path) >> number;
  return std::max(number, 0.0);
}

std::string first_line_of(const std::filesystem::path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

}  // namespace

std::string Interface::address_bytes(bool masked) const {
  const auto bytes_of = [&](const sockaddr_storage& of) {
    const auto* const start = reinterpret_cast<const char*>(&of);
    return address.ss_family == AF_INET6
               ? std::string(start + offsetof(sockaddr_in6, sin6_addr), sizeof(in6_addr))
               : std::string(start + offsetof(sockaddr_in, sin_addr), sizeof(in_addr));
  };
  std::string bytes = bytes_of(address);
  if (masked) std::ranges::transform(bytes, bytes_of(netmask), bytes.begin(), std::bit_and<char>());
  return bytes;
}

std::vector<Interface> list_interfaces() {
  ifaddrs* head = nullptr;
  if (getifaddrs(&head) != 0) throw_errno("listing the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(head, freeifaddrs);
  std::vector<Interface> interfaces;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = head; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != family) continue;
      if ((entry->ifa_flags & IFF_RUNNING) == 0) continue;
      if (family == AF_INET6 && (entry->ifa_flags & IFF_LOOPBACK) != 0) continue;
      interfaces.push_back(
          {entry->ifa_name, stored(entry->ifa_addr), stored(entry->ifa_netmask),
           number_in(concat("/sys/class/net/", entry->ifa_name, "/speed")) / 1000});
    }
  }
  return interfaces;
}

std::vector<Interface> choose_interfaces(std::span<const Interface> interfaces,
                                         const Surroundings& surroundings) {
  std::vector<Interface> chosen;
  const auto choose = [&](const auto& suits) {
    for (const Interface& interface : interfaces) {
      const char* other_family = interface.address.ss_family == AF_INET ? "AF_INET6" : "AF_INET";
      if (surroundings.socket_family != other_family && suits(interface) &&
          std::ranges::count(chosen, interface.name, &Interface::name) == 0) {
        chosen.push_back(interface);
      }
    }
    return !chosen.empty();
  };
  const auto named = [](std::string_view filter) {
    return [filter](const Interface& interface) { return passes(interface.name, filter); };
  };
  const auto reaches_root = [&](const Interface& interface) {
    return chosen.empty() && surroundings.root_address.size() > 1 &&
           is_in_network_of(interface, surroundings.root_address);
  };
  // NCCL passes over a value of one letter.
  if (const std::string& filter = surroundings.socket_interfaces; filter.size() > 1) {
    if (choose(named(filter))) return chosen;
    throw Error(Status::system_error,
                "no network interface that is up matches NCCL_SOCKET_IFNAME=", filter);
  }
  if (choose(named("ib")) || choose(reaches_root)) return chosen;
  for (const std::string_view filter : {"^docker,lo,virbr", "docker", "lo", "virbr"}) {
    if (choose(named(filter))) return chosen;
  }
  throw Error(Status::system_error, "no network interface is up");
}

std::vector<Interface> fastest_of(std::span<const Interface> interfaces) {
  constexpr double as_nccl_presumes = 10;
  const auto rate = [&](const Interface& interface) {
    // Beside IPv4, one with only an IPv6 address is mostly a container's end of a pair.
    if (interface.address.ss_family != interfaces.front().address.ss_family) return 0.0;
    return interface.gbps > 0 ? interface.gbps : as_nccl_presumes;
  };
  const double highest = rate(*std::ranges::max_element(interfaces, {}, rate));
  std::vector<Interface> fastest;
  std::ranges::copy_if(interfaces, std::back_inserter(fastest),
                       [&](const Interface& interface) { return rate(interface) == highest; });
  return fastest;
}

std::vector<Interface> data_interfaces(const Surroundings& surroundings) {
  try {
    return fastest_of(choose_interfaces(list_interfaces(), surroundings));
  } catch (const Error&) {
    return {};  // A link that needs one says so.
  }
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
      const auto number =
          static_cast<int>(std::strtol(port.path().filename().c_str(), nullptr, 10));
      if (first_line_of(port.path() / "state").ends_with(": ACTIVE") &&
          first_line_of(port.path() / "link_layer") != "Unknown" &&
          passes(name, surroundings.rdma_devices, number)) {
        ports.push_back(concat(name, ':', number));
      }
    }
  }
  std::ranges::sort(ports);
  return ports;
}

std::vector<std::string> nearest_ports(const std::vector<std::string>& ports, const PciPlace& gpu,
                                       const std::filesystem::path& root) {
  std::map<size_t, std::vector<std::string>> by_nearness;
  for (const std::string& port : ports) {
    const auto device = concat("class/infiniband/", port.substr(0, port.rfind(':')), "/device");
    by_nearness[pci_place_at(device, root).nearness_to(gpu)].push_back(port);
  }
  return ports.empty() ? ports : by_nearness.rbegin()->second;
}

double network_gbps(const Surroundings& surroundings) {
  double total = 0;
  for (std::string port : list_rdma_ports(surroundings)) {
    port.replace(port.rfind(':'), 1, "/ports/");
    total += number_in(concat("/sys/class/infiniband/", port, "/rate"));
  }
  if (total > 0) return total;
  for (const Interface& interface : data_interfaces(surroundings)) total += interface.gbps;
  return total;
}

}  // namespace venturi
