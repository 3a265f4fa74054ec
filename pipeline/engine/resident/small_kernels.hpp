// The kernels that serve the resident one.
#pragma once

#include "base/kernels.hpp"
#include "pipeline/engine/history/history.hpp"

namespace venturi::engine {

/// A part of a long program. As a kernel's argument it needs no memory of ours to stay valid until
/// the launch runs, and a graph keeps it.
struct Upload {
  static constexpr size_t capacity = 4000;

  u64* destination;
  u32 count;
  u64 words[capacity];
};

VENTURI_KERNELS_API auto upload_kernel() -> void (*)(Upload);
VENTURI_KERNELS_API auto clock_kernel() -> void (*)(u64*);
VENTURI_KERNELS_API auto pages_kernel() -> void (*)(const History*);

}  // namespace venturi::engine
