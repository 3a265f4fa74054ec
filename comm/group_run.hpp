// Runs a group whose outermost end has come.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "comm/communicator.hpp"

namespace venturi {

/// Ordered by address, which is the order in which communicators are locked.
using GroupOperations = std::map<std::shared_ptr<Communicator>, std::vector<Operation>>;

/// Throws the first error, once nothing that the calling thread drives is running any more.
void run_group(GroupOperations operations);

}  // namespace venturi
