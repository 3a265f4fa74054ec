#include "base/cuda.hpp"
#include "tests/differential/nccl_copy.hpp"

namespace venturi::differential {
namespace {

__global__ void copy_bytes(u8* to, const u8* from, size_t bytes) {
  const size_t threads = size_t{gridDim.x} * blockDim.x;
  for (size_t index = size_t{blockIdx.x} * blockDim.x + threadIdx.x; index < bytes;
       index += threads)
    to[index] = from[index];
}

}  // namespace

void copy_on_stream(u8* to, const u8* from, size_t bytes, CUstream_st* stream) {
  copy_bytes<<<32, 256, 0, stream>>>(to, from, bytes);
  VENTURI_CUDA(cudaGetLastError());
}

}  // namespace venturi::differential
