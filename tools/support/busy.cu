#include "base/cuda.hpp"
#include "tools/support/busy.hpp"

namespace venturi::support {
namespace {

__device__ u64 now_ns() {
  u64 time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

__global__ void spin(u64 nanoseconds) {
  for (const u64 start = now_ns(); now_ns() - start < nanoseconds;) __nanosleep(1000);
}

}  // namespace

void keep_busy(CUstream_st* stream, double seconds) {
  spin<<<8, 128, 0, stream>>>(static_cast<u64>(seconds * 1e9));
  VENTURI_CUDA(cudaGetLastError());
}

}  // namespace venturi::support
