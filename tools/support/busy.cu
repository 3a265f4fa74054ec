#include "base/cuda.hpp"
#include "base/gpu_clock.cuh"
#include "tools/support/busy.hpp"

namespace venturi::support {
namespace {

__global__ void spin(u64 nanoseconds) {
  for (const u64 start = gpu_clock_ns(); gpu_clock_ns() - start < nanoseconds;) __nanosleep(1000);
}

}  // namespace

void keep_busy(CUstream_st* stream, double seconds) {
  spin<<<8, 128, 0, stream>>>(static_cast<u64>(seconds * 1e9));
  VENTURI_CUDA(cudaGetLastError());
}

}  // namespace venturi::support
