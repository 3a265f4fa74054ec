// Runs a group whose outermost end has come.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "comm/communicator.hpp"

namespace venturi {

/// Ordered by address, which is the order in which communicators are locked.
using GroupOperations = std::map<std::shared_ptr<Communicator>, std::vector<Operation>>;

/// Throws the first error, once nothing that the calling thread drives is running any more.
///
/// `launch_others` launches the program's own NCCL work of the same group, and returns once that is
/// on its streams. It is not called if the group is refused.
void run_group(GroupOperations operations, const std::function<void()>& launch_others = {});

}  // namespace venturi
