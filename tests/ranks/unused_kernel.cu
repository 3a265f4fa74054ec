#include "base/cuda.hpp"

namespace venturi::test::cuda_cases {
namespace {

__global__ void nothing() {}

}  // namespace

void launch_unused_kernel() {
  nothing<<<1, 1>>>();
  VENTURI_CUDA(cudaGetLastError());
}

}  // namespace venturi::test::cuda_cases
