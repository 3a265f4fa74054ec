// The GPU's clock, which all its SMs share.
#pragma once

#include "base/portable.hpp"

namespace venturi {

__device__ __forceinline__ u64 gpu_clock_ns() {
  u64 time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

}  // namespace venturi
