#include "base/kernels.hpp"

namespace venturi {

cudaError_t load_kernel(const void* kernel, size_t shared_bytes, cudaFuncAttributes& attributes) {
  const cudaError_t result = cudaFuncGetAttributes(&attributes, kernel);
  if (result != cudaSuccess || shared_bytes == 0) return result;
  return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                              static_cast<int>(shared_bytes));
}

cudaError_t launch_kernel(const void* kernel, const Grid& grid, void** arguments,
                          cudaStream_t stream) {
  cudaLaunchAttribute overlap{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{grid.blocks, grid.threads, grid.shared_bytes,
                                  stream,      &overlap,     grid.overlaps ? 1U : 0U};
  return cudaLaunchKernelExC(&config, kernel, arguments);
}

}  // namespace venturi
