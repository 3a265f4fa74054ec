// Each operation as a pure function from a rank and sizes to a plan.
#pragma once

#include <span>

#include "pipeline/operation.hpp"
#include "pipeline/plan.hpp"

namespace venturi {

/// What `rank` of `ranks` does for a group of operations.
Plan plan_group(int rank, int ranks, std::span<const Operation> operations);

}  // namespace venturi
