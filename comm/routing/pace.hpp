// How fast a rank's links are, and so which schemes `auto` can afford on them, and how many threads
// they need. Ranks need not agree on the schemes, since each tile names its own.
#pragma once

#include <optional>
#include <vector>

#include "codec/job.hpp"
#include "comm/routing/routing.hpp"
#include "pipeline/transport/ucx/routes.hpp"

namespace venturi {

/// A rank's share of the network in GB/s, if the options, the system or a trial tell it.
std::optional<double> known_network_rate(std::span<const Profile> profiles, int rank);

/// By peer. `sms` work for this rank on its GPU, if it has one.
std::vector<Route> routes_from(const Routing& routing, std::span<const Profile> profiles, int rank,
                               size_t sms);

/// For the ucx link. The rank that wants the fewest decides.
StripeLimits ucx_stripes(std::span<const Profile> profiles);

/// See Geometry. The slowest link of all decides.
size_t least_searched_bytes(const Routing& routing, std::span<const Profile> profiles);

}  // namespace venturi
