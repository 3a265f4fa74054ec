// The two ways in which a communicator ends.
#pragma once

#include <memory>

#include "comm/communicator.hpp"

namespace venturi {

/// Waits for its operations, and throws a failure of theirs that nobody has been told of.
void close_communicator(const std::shared_ptr<Communicator>& communicator);

/// Ends its operations, and returns within 2 s.
void abort_communicator(const std::shared_ptr<Communicator>& communicator);

}  // namespace venturi
