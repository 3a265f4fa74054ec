#include "base/memory.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#if VENTURI_WITH_CUDA
#include "base/cuda.hpp"
#include "base/postponed_frees.hpp"
#endif

namespace venturi {
namespace {

void* allocate(MemorySpace space, size_t bytes) {
  constexpr size_t alignment = 256;
  void* memory = nullptr;
  if (space == MemorySpace::host) {
    memory = std::aligned_alloc(alignment, round_up(bytes, alignment));
    if (memory == nullptr) throw_errno(concat("allocating ", bytes, " bytes of host memory"));
    return memory;
  }
#if VENTURI_WITH_CUDA
  if (space == MemorySpace::pinned) {
    check_cuda(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped | cudaHostAllocPortable),
               concat("allocating ", bytes, " bytes of pinned memory"));
  } else {
    check_cuda(cudaMalloc(&memory, bytes), concat("allocating ", bytes, " bytes of device memory"));
  }
  return memory;
#else
  throw_no_cuda();
#endif
}

}  // namespace

Block::Block(MemorySpace space, size_t bytes)
    : memory_(static_cast<u8*>(allocate(space, std::max<size_t>(bytes, 1))), Free{space}),
      bytes_(bytes) {}

void Block::Free::operator()(u8* memory) const noexcept {
  if (space == MemorySpace::host) std::free(memory);
#if VENTURI_WITH_CUDA
  if (space == MemorySpace::pinned) free_or_postpone([memory] { cudaFreeHost(memory); });
  if (space == MemorySpace::device) free_or_postpone([memory] { cudaFree(memory); });
#endif
}

void copy_memory([[maybe_unused]] MemorySpace space, void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
#if VENTURI_WITH_CUDA
  if (space == MemorySpace::device) {
    VENTURI_CUDA(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
    VENTURI_CUDA(cudaStreamSynchronize(nullptr));
    return;
  }
#endif
  std::memcpy(to, from, bytes);
}

}  // namespace venturi
