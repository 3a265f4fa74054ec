#include "base/cuda.hpp"
#include "tools/support/same_bytes.hpp"

namespace venturi::support {
namespace {

__device__ u32 found_difference;

__global__ void compare(const u8* first, const u8* second, size_t bytes) {
  const size_t threads = size_t{gridDim.x} * blockDim.x;
  bool differs = false;
  for (size_t at = size_t{blockIdx.x} * blockDim.x + threadIdx.x; at < bytes; at += threads) {
    differs |= first[at] != second[at];
  }
  if (differs) atomicOr(&found_difference, 1);
}

}  // namespace

bool same_device_bytes(const u8* first, const u8* second, size_t bytes) {
  u32 found = 0;
  VENTURI_CUDA(cudaMemcpyToSymbol(found_difference, &found, sizeof(found)));
  compare<<<1024, 256>>>(first, second, bytes);
  VENTURI_CUDA(cudaGetLastError());
  VENTURI_CUDA(cudaMemcpyFromSymbol(&found, found_difference, sizeof(found)));
  return found == 0;
}

}  // namespace venturi::support
