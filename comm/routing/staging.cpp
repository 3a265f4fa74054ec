#include "comm/routing/staging.hpp"

#include <algorithm>

#include "comm/routing/pace.hpp"
#include "comm/routing/tuning.hpp"
#include "pipeline/transport/connections.hpp"

namespace venturi {

size_t Needs::staging_bytes(const Geometry& geometry) const {
  return engine::footprint(geometry, mailboxes, has_gpu) + history_bytes;
}

Needs needs_of(const Routing& routing, Profiles profiles, int rank,
               const std::optional<engine::HistorySettings>& history) {
  const Profile& own = profiles[static_cast<size_t>(rank)];
  const std::vector<Route> routes = routes_from(routing, profiles, rank, 0);
  const auto others =
      static_cast<size_t>(std::ranges::count(routes, LinkKind::automatic, &Route::link));
  return {routes.size() - others - 1, engine::mailboxes_needed(routes, rank),
          history ? engine::HistoryMemory::bytes_for(*history, static_cast<int>(routes.size())) : 0,
          least_searched_bytes(own, routes), own.gpu.has_value()};
}

Geometry geometry_for(Geometry geometry, const Routing& routing, Profiles profiles,
                      std::span<const Needs> needs, size_t interfaces) {
  Needs most = needs.front();
  for (const Needs& other : needs) {
    most = {std::max(most.peers, other.peers), std::max(most.mailboxes, other.mailboxes),
            std::max(most.history_bytes, other.history_bytes),
            std::min(most.least_searched_bytes, other.least_searched_bytes),
            most.has_gpu || other.has_gpu};
  }
  const Options& options = profiles.front().options;
  geometry.has_frames_apart = routing.pacing == Pacing::host;
  if (!geometry.has_frames_apart && most.peers > engine::max_neighbours) {
    throw Error(Status::invalid_usage, "the hosts differ so much that a rank would have ",
                most.peers, " neighbours, and device-paced links serve ", engine::max_neighbours);
  }
  if (!geometry.has_frames_apart) geometry.least_searched_bytes = most.least_searched_bytes;
  // Among many ranks, chunks would be too short for that to be enough.
  if (options.policies.buffers_like_nccl &&
      (routing.uses(LinkKind::p2p) || routing.uses(LinkKind::shm)) &&
      (routing.link != LinkKind::automatic || joins_all_pairs(routing, profiles)))
    geometry.slots = nccl_steps;
  const size_t chunk = options.chunk_bytes != 0
                           ? options.chunk_bytes
                           : default_chunk_bytes(routing, profiles, interfaces);
  const Footprint footprint = [&](const Geometry& tried) { return most.staging_bytes(tried); };
  geometry = fit_geometry(geometry, chunk, options.staging_bytes, footprint);
  if (options.chunk_bytes != 0) return geometry;
  if (has_only_pcie(routing, profiles))
    return split_slots(geometry, tuning::pcie_chunk_bytes, options.staging_bytes, footprint);
  // A program written for NCCL passes no base, and may have dozens of communicators.
  if (routing.name() != name_of(LinkKind::ucx) || chunk >= tuning::gpu_chunk_bytes ||
      !most.has_gpu || options.policies.uses_programs_nccl)
    return geometry;
  Geometry deeper = geometry;
  deeper.slots = tuning::slots_for_deltas;
  return footprint(deeper) <= options.staging_bytes ? deeper : geometry;
}

}  // namespace venturi
