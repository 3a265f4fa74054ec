// Each operation as a pure function from a rank and sizes to a plan.
#pragma once

#include <span>

#include "comm/routing/topology.hpp"
#include "pipeline/plan/operation.hpp"
#include "pipeline/plan/plan.hpp"

namespace venturi {

/// What `rank` does for a group of operations. Unless it `greets`, a rooted operation waits only
/// for the ranks whose data it needs, as NCCL's does, and two roots go unnoticed.
Plan plan_group(int rank, const Topology& topology, std::span<const Operation> operations,
                bool greets = true);

}  // namespace venturi
