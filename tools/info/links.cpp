#include "tools/info/links.hpp"

#include <map>

#include "base/error.hpp"
#include "comm/routing/obstacles.hpp"

namespace venturi::info {
namespace {

/// Such as "0-2, 5".
std::string as_ranges(const std::vector<size_t>& ranks) {
  std::string text;
  for (size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    text += concat(first > 0 ? ", " : "", ranks[first]);
    if (last > first) text += concat('-', ranks[last]);
  }
  return text;
}

/// What lies between two ranks.
const char* relation(std::span<const Profile> profiles, size_t a, size_t b) {
  if (profiles[a].host != profiles[b].host) return "another host";
  if (!profiles[a].gpu || !profiles[b].gpu) return "same host";
  if (profiles[a].gpu == profiles[b].gpu) return "same GPU";
  return have_peer_access(profiles, a, b) ? "peer access" : "same host, no peer access";
}

std::string describe_peers(const Routing& routing, std::span<const Profile> profiles, size_t rank) {
  std::map<std::pair<std::string_view, std::string_view>, std::vector<size_t>> peers;
  for (const int number : peers_of(routing, profiles, static_cast<int>(rank))) {
    const auto peer = static_cast<size_t>(number);
    const std::string_view link =
        !routing.pacing ? "NCCL itself" : name_of(routing.between(profiles, rank, peer));
    peers[{link, relation(profiles, rank, peer)}].push_back(peer);
  }
  std::string text;
  for (const auto& [way, ranks] : peers)
    text += concat(text.empty() ? "" : "; ", way.first, " to ", as_ranges(ranks), " (", way.second,
                   ')');
  return text;
}

}  // namespace

std::string describe_links(const Routing& routing, std::span<const Profile> profiles) {
  std::string text = concat("These ", profiles.size(), " ranks: ", routing.describe(), '\n');
  const Topology topology = topology_of(profiles);
  for (size_t rank = 0; rank < profiles.size(); ++rank) {
    const std::optional<DeviceIdentity>& gpu = profiles[rank].gpu;
    text += concat("  rank ", rank, ", host ", topology.host_of(static_cast<int>(rank)), ", ",
                   gpu ? concat("GPU at ", gpu->pci_bus_id.data()) : "no GPU", ": ",
                   describe_peers(routing, profiles, rank), '\n');
  }
  return text;
}

}  // namespace venturi::info
