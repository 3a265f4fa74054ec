// Each operation as a pure function from a rank and sizes to a plan.
#pragma once

#include <span>

#include "comm/topology.hpp"
#include "pipeline/operation.hpp"
#include "pipeline/plan.hpp"

namespace venturi {

/// What `rank` does for a group of operations.
Plan plan_group(int rank, const Topology& topology, std::span<const Operation> operations);

}  // namespace venturi
