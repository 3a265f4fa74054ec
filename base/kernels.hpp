// The way into libventuri_kernels, which holds the one copy of all kernels. It has a CUDA runtime
// of its own, and only that knows them. Its callers' C++ runtimes differ, so nothing in it throws.
#pragma once

#include <cuda_runtime_api.h>

#include "base/portable.hpp"

/// Marks the functions that it exports: these two, and those that give a kernel's address.
#define VENTURI_KERNELS_API __attribute__((visibility("default")))

namespace venturi {

/// On the current device, so that no launch has to. It may then take `shared_bytes` of dynamic
/// shared memory.
VENTURI_KERNELS_API cudaError_t load_kernel(const void* kernel, size_t shared_bytes,
                                            cudaFuncAttributes& attributes);

struct Grid {
  u32 blocks = 1;
  u32 threads = 1;
  size_t shared_bytes = 0;
  /// The kernel may start before the last one has ended, since it waits for that itself.
  bool overlaps = false;
};

VENTURI_KERNELS_API cudaError_t launch_kernel(const void* kernel, const Grid& grid,
                                              void** arguments, cudaStream_t stream);

}  // namespace venturi
