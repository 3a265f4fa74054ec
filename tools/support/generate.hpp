// Seeded data that stands in for a tensor.
#pragma once

#include "tools/support/reference.hpp"

namespace venturi::support {

/// Normally distributed values, in rows of slightly different scales.
Bytes tensor_like(ElementType type, size_t count, u64 seed);

Bytes random_bytes(size_t bytes, u64 seed);

}  // namespace venturi::support
