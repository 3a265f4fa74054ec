#pragma once

#include "base/memory.hpp"

namespace venturi::support {

/// Compares two ranges of device memory where they are, on the default stream, and waits for that.
bool same_device_bytes(const u8* first, const u8* second, size_t bytes);

}  // namespace venturi::support
