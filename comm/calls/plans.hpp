// Each operation as a pure function from a rank and sizes to a plan.
#pragma once

#include <span>

#include "comm/routing/topology.hpp"
#include "pipeline/plan/operation.hpp"
#include "pipeline/plan/plan.hpp"

namespace venturi {

struct PlanSettings {
  /// If not, a rooted operation waits only for the ranks whose data it needs, as NCCL's does, and
  /// two roots go unnoticed.
  bool greets = true;
  /// If not, there are rings only between Topology's neighbours.
  bool joins_all_pairs = true;
};

/// What `rank` does for a group of operations.
Plan plan_group(int rank, const Topology& topology, std::span<const Operation> operations,
                PlanSettings settings = {});

}  // namespace venturi
