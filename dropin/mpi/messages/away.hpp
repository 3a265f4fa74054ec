// For calls that may block where we cannot move our messages on.
#pragma once

#include <mpi.h>

#include <functional>

namespace venturi::dropin::messages {

class Exchange;

/// For a scope, no message depends on us to complete.
class Away {
 public:
  Away();
  ~Away();
  Away(const Away&) = delete;
  Away& operator=(const Away&) = delete;

 private:
  Exchange* exchange_;
};

/// Runs `end`, which frees `comm`, and returns its result.
int end_context(MPI_Comm comm, const std::function<int()>& end);

}  // namespace venturi::dropin::messages
