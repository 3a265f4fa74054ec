#include "base/atomics.hpp"
#include "base/gpu_clock.cuh"
#include "pipeline/engine/resident/small_kernels.hpp"

namespace venturi::engine {
namespace {

__global__ void upload(const __grid_constant__ Upload part) {
  for (u32 i = threadIdx.x; i < part.count; i += blockDim.x) part.destination[i] = part.words[i];
}

__global__ void read_clock(u64* time) { store_relaxed(*time, gpu_clock_ns()); }

__global__ void give_pages_back(const History* history) { history->give_pages_back(); }

}  // namespace

auto upload_kernel() -> void (*)(Upload) { return upload; }
auto clock_kernel() -> void (*)(u64*) { return read_clock; }
auto pages_kernel() -> void (*)(const History*) { return give_pages_back; }

}  // namespace venturi::engine
