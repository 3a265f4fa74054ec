// Sizes a communicator's rings. Slots are the same everywhere, so the rank that needs the most
// decides.
#pragma once

#include "comm/routing/routing.hpp"
#include "pipeline/engine/history/memory.hpp"
#include "pipeline/plan/geometry.hpp"

namespace venturi {

/// What a rank works out of itself, and tells the others.
struct Needs {
  size_t peers = 0;
  size_t mailboxes = 0;
  size_t history_bytes = 0;
  size_t least_searched_bytes = 0;
  bool has_gpu = false;

  [[nodiscard]] size_t staging_bytes(const Geometry& geometry) const;
};

Needs needs_of(const Routing& routing, Profiles profiles, int rank,
               const std::optional<engine::HistorySettings>& history = {});

/// Completes a `geometry` that has its ranks and loops. Throws if the `needs` cannot be met.
Geometry geometry_for(Geometry geometry, const Routing& routing, Profiles profiles,
                      std::span<const Needs> needs, size_t interfaces);

}  // namespace venturi
