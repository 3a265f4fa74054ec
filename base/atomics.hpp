// Words that threads share, on the host and on the GPU.
#pragma once

#include <atomic>

#include "base/portable.hpp"

#ifdef __CUDACC__
#include <cuda/atomic>
#endif

namespace venturi {

/// Who else touches a word: only threads of the same GPU, or any processor of the machine. On the
/// host the two are the same.
enum class Scope : u8 { device, system };

#ifdef __CUDA_ARCH__
template <Scope S>
using SharedWord = cuda::atomic_ref<u64, S == Scope::device ? cuda::thread_scope_device
                                                            : cuda::thread_scope_system>;
namespace orders = cuda::std;
#else
template <Scope S>
using SharedWord = std::atomic_ref<u64>;
namespace orders = std;
#endif

template <Scope S = Scope::system>
VENTURI_SHARED u64 load_acquire(const u64& word) {
  return SharedWord<S>(const_cast<u64&>(word)).load(orders::memory_order_acquire);
}

template <Scope S = Scope::system>
VENTURI_SHARED u64 load_relaxed(const u64& word) {
  return SharedWord<S>(const_cast<u64&>(word)).load(orders::memory_order_relaxed);
}

/// Polls a counter that only grows, and acquires once it is there. On a GPU each acquire empties
/// the SM's cache, so a loop of them slows every other thread on that SM.
template <Scope S = Scope::system>
VENTURI_SHARED bool has_reached(const u64& counter, u64 value) {
  return load_relaxed<S>(counter) >= value && load_acquire<S>(counter) >= value;
}

template <Scope S = Scope::system>
VENTURI_SHARED void store_release(u64& word, u64 value) {
  SharedWord<S>(word).store(value, orders::memory_order_release);
}

template <Scope S = Scope::system>
VENTURI_SHARED void store_relaxed(u64& word, u64 value) {
  SharedWord<S>(word).store(value, orders::memory_order_relaxed);
}

/// Releases all that came before it through several stores. On a GPU they share one fence, which
/// takes microseconds. On the host each is a release of its own, as ThreadSanitizer knows no
/// fences.
class Release {
 public:
  VENTURI_SHARED Release() {
#ifdef __CUDA_ARCH__
    cuda::atomic_thread_fence(orders::memory_order_release, cuda::thread_scope_system);
#endif
  }

  template <Scope S = Scope::system>
  VENTURI_SHARED void store(u64& word, u64 value) const {
#ifdef __CUDA_ARCH__
    store_relaxed<S>(word, value);
#else
    store_release<S>(word, value);
#endif
  }
};

/// Returns the value before. Never across PCIe, which may not have atomic additions.
VENTURI_SHARED u64 add_relaxed(u64& word, u64 amount) {
  return SharedWord<Scope::device>(word).fetch_add(amount, orders::memory_order_relaxed);
}

VENTURI_SHARED void add_release(u64& word, u64 amount) {
  SharedWord<Scope::device>(word).fetch_add(amount, orders::memory_order_release);
}

}  // namespace venturi
