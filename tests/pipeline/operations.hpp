// The operations that the API makes of a call, for tests that start below it.
#pragma once

#include <vector>

#include "pipeline/plan/operation.hpp"
#include "tools/support/call.hpp"

namespace venturi::test {

/// Appends `rank`'s to `group`.
void add_operations(const support::Call& call, int rank, const support::Buffers& buffers,
                    std::vector<Operation>& group);

}  // namespace venturi::test
