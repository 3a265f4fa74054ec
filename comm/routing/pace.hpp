// How fast a rank's links are, and so which schemes `auto` can afford on them, and what chunks, SMs
// and threads they need. Ranks need not agree on the schemes, since each tile names its own.
#pragma once

#include <optional>
#include <vector>

#include "codec/job.hpp"
#include "comm/routing/routing.hpp"
#include "pipeline/engine/resident/executor.hpp"
#include "pipeline/transport/ucx/routes.hpp"

namespace venturi {

/// A rank's share of the network in GB/s, if the options, the system or a trial tell it.
std::optional<double> known_network_rate(Profiles profiles, int rank);

/// By rank. `sms` work for this rank on its GPU, if it has one.
std::vector<Route> routes_from(const Routing& routing, Profiles profiles, int rank, size_t sms);

/// For the ucx link. The rank that wants the fewest decides.
StripeLimits ucx_stripes(Profiles profiles);

/// See Geometry. The least of all ranks' holds.
size_t least_searched_bytes(const Profile& own, std::span<const Route> routes);

/// Whether all pairs take p2p, over NVLink or within one GPU.
bool has_only_fast_links(const Routing& routing, Profiles profiles);

/// The upper bound on a chunk unless the options give one.
size_t default_chunk_bytes(const Routing& routing, Profiles profiles, size_t interfaces);

bool has_only_pcie(const Routing& routing, Profiles profiles);

/// The SMs that a kernel of `rank` may take, of the `available` on its GPU.
engine::SmLimits choose_sm_limits(const Routing& routing, Profiles profiles, int rank,
                                  size_t available);

}  // namespace venturi
