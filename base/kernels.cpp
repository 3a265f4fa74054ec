#include "base/kernels.hpp"

namespace venturi {

cudaError_t load_kernel(const void* kernel, size_t shared_bytes) {
  cudaFuncAttributes attributes{};
  if (shared_bytes == 0) return cudaFuncGetAttributes(&attributes, kernel);
  return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                              static_cast<int>(shared_bytes));
}

cudaError_t launch_kernel(const void* kernel, u32 blocks, u32 threads, void** arguments,
                          size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, blocks, threads, arguments, shared_bytes, stream);
}

}  // namespace venturi
