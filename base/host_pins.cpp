// Where memory is, and the pins that we put on pageable memory for the length of a call.
#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>

#include "base/cuda.hpp"
#include "base/device.hpp"

namespace venturi {
namespace {

/// Two threads may pass the same buffer. To the second it would look pinned by its owner, and lose
/// its pin when the first is done. So our own pins are counted, and never taken for the owner's.
///
/// CUDA can wait for the GPU, whose work may need another thread's call. So no lock is held while
/// CUDA is called.
class PinTable {
 public:
  static PinTable& instance() {
    static auto* const table = new PinTable;
    return *table;
  }

  Location locate(const void* pointer) {
    for (;;) {
      const u64 unpinned_before = unpinned_;
      cudaPointerAttributes attributes{};
      VENTURI_CUDA(cudaPointerGetAttributes(&attributes, pointer));
      if (attributes.type == cudaMemoryTypeManaged) return {find_devices().current, false, true};
      if (attributes.type == cudaMemoryTypeDevice) return {attributes.device, false};
      const std::lock_guard lock(mutex_);
      const bool is_ours = covering(static_cast<const u8*>(pointer), 1) != pins_.end();
      if (is_ours || attributes.type == cudaMemoryTypeUnregistered) return {};
      // Otherwise CUDA may have seen a pin of ours that is gone since.
      if (unpinned_ == unpinned_before) return {no_device, false};
    }
  }

  std::shared_ptr<void> pin(u8* start, size_t bytes) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] {
      return std::ranges::none_of(pins_, [&](const auto& other) {
        return other.second.users == 0 && other.first < start + bytes &&
               start < other.first + other.second.bytes;
      });
    });
    auto pin = covering(start, bytes);
    if (pin == pins_.end()) {
      bool is_new = false;
      std::tie(pin, is_new) = pins_.emplace(start, Pin{bytes, 0});
      if (!is_new) {
        throw Error(Status::invalid_usage, "another call has pinned only a part of this buffer");
      }
      lock.unlock();
      try {
        register_with_cuda(start, bytes);
      } catch (...) {
        forget(start);
        throw;
      }
      lock.lock();
      changed_.notify_all();
    }
    ++pin->second.users;
    u8* const key = pin->first;
    lock.unlock();
    return {key, [this](u8* pinned) { unpin(pinned); }};
  }

 private:
  struct Pin {
    size_t bytes;
    size_t users;  ///< 0 while it is being pinned or unpinned.
  };
  using Pins = std::map<u8*, Pin, std::less<>>;

  Pins::iterator covering(const u8* start, size_t bytes) {
    auto pin = pins_.upper_bound(start);
    if (pin == pins_.begin()) return pins_.end();
    --pin;
    return start + bytes <= pin->first + pin->second.bytes ? pin : pins_.end();
  }

  static void register_with_cuda(u8* start, size_t bytes) {
    const unsigned flags = cudaHostRegisterPortable | cudaHostRegisterMapped;
    if (cudaHostRegister(start, bytes, flags) != cudaSuccess) {
      cudaGetLastError();  // Constant data can be pinned only for reading.
      check_cuda(cudaHostRegister(start, bytes, flags | cudaHostRegisterReadOnly),
                 concat("pinning ", bytes, " bytes of host memory"));
    }
    void* seen_by_device = nullptr;
    if (cudaHostGetDevicePointer(&seen_by_device, start, 0) == cudaSuccess &&
        seen_by_device == start)
      return;
    cudaHostUnregister(start);
    throw Error(Status::system_error, "this GPU cannot use the host's addresses of pinned memory");
  }

  void unpin(u8* start) {
    std::unique_lock lock(mutex_);
    if (--pins_.at(start).users > 0) return;
    lock.unlock();
    cudaHostUnregister(start);
    forget(start);
  }

  void forget(u8* start) {
    const std::lock_guard lock(mutex_);
    pins_.erase(start);
    ++unpinned_;
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<u64> unpinned_ = 0;
  Pins pins_;
};

}  // namespace

Location locate(const void* pointer) { return PinTable::instance().locate(pointer); }

std::shared_ptr<void> pin_for_device(const void* start, size_t bytes) {
  return PinTable::instance().pin(static_cast<u8*>(const_cast<void*>(start)), bytes);
}

}  // namespace venturi
