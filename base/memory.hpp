// Owners of host, pinned and device memory.
#pragma once

#include <memory>

#include "base/portable.hpp"

/// What a cudaStream_t points to, so that code without CUDA can pass streams along.
struct CUstream_st;

namespace venturi {

enum class MemorySpace : u8 { host, pinned, device };

/// An uninitialised allocation, aligned to 256 bytes. Kernels can address pinned blocks.
class Block {
 public:
  Block() = default;
  Block(MemorySpace space, size_t bytes);

  [[nodiscard]] u8* data() const { return memory_.get(); }
  [[nodiscard]] size_t size() const { return memory_ ? bytes_ : 0; }

  /// Gives the memory up without freeing it, for when a transfer that cannot be stopped uses it.
  void abandon() { leak(memory_); }

 private:
  struct Free {
    MemorySpace space;
    void operator()(u8* memory) const noexcept;
  };
  std::unique_ptr<u8, Free> memory_;
  size_t bytes_ = 0;
};

/// Copies between any two kinds of memory, after the default stream's work, and waits for that.
/// `space` is that of the side that may be on the device.
void copy_memory(MemorySpace space, void* to, const void* from, size_t bytes);

}  // namespace venturi
