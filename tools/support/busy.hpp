#pragma once

#include "base/memory.hpp"

namespace venturi::support {

/// Enqueues a small kernel that runs for `seconds`.
void keep_busy(CUstream_st* stream, double seconds);

}  // namespace venturi::support
