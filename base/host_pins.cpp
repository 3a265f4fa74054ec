// Where memory is, and the pins that we put on pageable memory for the length of a call.
#include <condition_variable>
#include <map>
#include <mutex>

#include "base/cuda.hpp"
#include "base/device.hpp"

namespace venturi {
namespace {

/// Two threads may pass the same buffer. To the second it would look pinned by its owner, and lose
/// its pin when the first is done. So our own pins are counted, and never taken for the owner's.
class PinTable {
 public:
  static PinTable& instance() {
    static auto* const table = new PinTable;
    return *table;
  }

  Location locate(const void* pointer) {
    const std::lock_guard lock(mutex_);
    if (covering(static_cast<const u8*>(pointer), 1) != pins_.end()) return {};
    cudaPointerAttributes attributes{};
    VENTURI_CUDA(cudaPointerGetAttributes(&attributes, pointer));
    if (attributes.type == cudaMemoryTypeManaged) return {find_devices().current, false, true};
    if (attributes.type == cudaMemoryTypeDevice) return {attributes.device, false};
    return {no_device, attributes.type == cudaMemoryTypeUnregistered};
  }

  std::shared_ptr<void> pin(u8* start, size_t bytes) {
    std::unique_lock lock(mutex_);
    auto pin = pins_.end();
    unpinned_.wait(lock, [&] {
      pin = covering(start, bytes);
      return pin == pins_.end() || pin->second.users > 0;
    });
    if (pin == pins_.end()) {
      register_with_cuda(start, bytes);
      pin = pins_.emplace(start, Pin{bytes, 0}).first;
    }
    ++pin->second.users;
    u8* const key = pin->first;
    lock.unlock();
    return {key, [this](u8* pinned) { unpin(pinned); }};
  }

 private:
  struct Pin {
    size_t bytes;
    size_t users;  ///< 0 while it is being unpinned.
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

  /// Unpinning can wait for the GPU, whose work may need another thread's call, so it holds no
  /// lock.
  void unpin(u8* start) {
    std::unique_lock lock(mutex_);
    if (--pins_.at(start).users > 0) return;
    lock.unlock();
    cudaHostUnregister(start);
    lock.lock();
    pins_.erase(start);
    unpinned_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable unpinned_;
  Pins pins_;
};

}  // namespace

Location locate(const void* pointer) { return PinTable::instance().locate(pointer); }

std::shared_ptr<void> pin_for_device(const void* start, size_t bytes) {
  return PinTable::instance().pin(static_cast<u8*>(const_cast<void*>(start)), bytes);
}

}  // namespace venturi
