#include "comm/fallback/buffering.hpp"

#include <algorithm>

#include "comm/routing/pace.hpp"

namespace venturi {
namespace {

size_t greatest(Profiles profiles, size_t NcclSettings::* setting) {
  size_t most = 0;
  for (const Profile& profile : profiles) most = std::max(most, profile.nccl.*setting);
  return most;
}

}  // namespace

// No rank of the scatter channel's operations can finish before all have begun.
BacklogLimits backlog_limits(Profiles profiles) {
  const auto holds = [&](size_t NcclSettings::* channels, size_t NcclSettings::* step_bytes) {
    return greatest(profiles, channels) * (nccl_steps * greatest(profiles, step_bytes) +
                                           greatest(profiles, &NcclSettings::socket_bytes));
  };
  BacklogLimits limits{};
  limits[static_cast<size_t>(Channel::direct)] =
      holds(&NcclSettings::send_channels, &NcclSettings::send_step_bytes);
  limits[static_cast<size_t>(Channel::gather)] =
      holds(&NcclSettings::collective_channels, &NcclSettings::collective_step_bytes);
  return limits;
}

bool Shortfall::concerns(OperationKind kind, u64 bytes, int peer) const {
  using enum OperationKind;
  if (kind == send || kind == recv) return peers.contains(peer);
  return (kind == broadcast || kind == reduce) && bytes > 0 && bytes <= chain_bytes;
}

// The rings have a share of their slots for each of NCCL's steps. So they hold as many messages of
// every size if a share is as large as a step on all channels.
Shortfall shortfall_of(const Routing& routing, Profiles profiles, const Geometry& geometry) {
  if (routing.pacing != Pacing::device || profiles[0].options.link != LinkKind::automatic ||
      !(routing.uses(LinkKind::p2p) || routing.uses(LinkKind::shm))) {
    return {};
  }
  size_t send_bytes = greatest(profiles, &NcclSettings::send_channels) *
                      greatest(profiles, &NcclSettings::send_step_bytes);
  size_t channels = greatest(profiles, &NcclSettings::collective_channels);
  if (has_only_fast_links(routing, profiles)) {
    constexpr size_t most_channels = 64;
    send_bytes *= 2;
    channels = channels == 0 ? 0 : most_channels;
  }
  const size_t chain_bytes = channels * greatest(profiles, &NcclSettings::collective_step_bytes);
  const size_t share_bytes = geometry.chunk_bytes * (geometry.slots / nccl_steps);
  Shortfall shortfall;
  if (share_bytes < chain_bytes) shortfall.chain_bytes = nccl_steps * chain_bytes;
  if (share_bytes >= send_bytes) return shortfall;
  for (const LinkKind link : {LinkKind::p2p, LinkKind::shm}) {
    for (const int peer : peers_on(link, routing, profiles, geometry.rank))
      shortfall.peers.insert(peer);
  }
  return shortfall;
}

}  // namespace venturi
