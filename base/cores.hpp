// The processor cores that threads of ours could keep busy.
#pragma once

#include <istream>
#include <optional>

#include "base/portable.hpp"

namespace venturi {

struct Cores {
  u32 own = 1;      ///< Those that the calling thread is bound to, and threads that it starts.
  u32 of_host = 1;  ///< For all its processes. In a container, what its quota is worth.
};

Cores count_cores();

/// Reads a cgroup's `cpu.max`. Empty if it sets no limit.
std::optional<u32> cores_in_quota(std::istream& limit);

}  // namespace venturi
