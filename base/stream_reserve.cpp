#include "base/stream_reserve.hpp"

#include <map>
#include <mutex>
#include <vector>

#include "base/driver.hpp"

namespace venturi {
namespace {

/// Three batches of driver 580, each of 42 or 43. They take 68 MiB of the GPU.
constexpr size_t reserved_streams = 128;

/// Its lock is never held while CUDA makes a stream.
struct Reserves {
  std::mutex mutex;
  std::map<u64, std::vector<CUstream>> by_context;

  static Reserves& instance() {
    static auto* const reserves = new Reserves;
    return *reserves;
  }

  /// Null if the current context has none. A driver that is too old for ids has none either.
  std::vector<CUstream>* current() {
    const auto found = by_context.empty() ? by_context.end() : by_context.find(context_id());
    return found == by_context.end() ? nullptr : &found->second;
  }
};

CUstream new_stream(int priority) {
  CUstream stream = nullptr;
  VENTURI_DRIVER(cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, priority);
  return stream;
}

/// Returns whether the current context's reserve lacked one.
bool add_to_reserve() {
  Reserves& reserves = Reserves::instance();
  std::unique_lock lock(reserves.mutex);
  std::vector<CUstream>* const reserve = reserves.current();
  if (reserve == nullptr || reserve->size() >= reserved_streams) return false;
  lock.unlock();
  CUstream stream = new_stream(0);
  lock.lock();
  reserve->push_back(stream);
  return true;
}

}  // namespace

void reserve_streams() {
  {
    const std::lock_guard lock(Reserves::instance().mutex);
    if (!Reserves::instance().by_context.try_emplace(context_id()).second) return;
  }
  while (add_to_reserve()) {
  }
}

CUstream_st* create_stream(int priority) {
  std::unique_lock lock(Reserves::instance().mutex);
  std::vector<CUstream>* const reserve = Reserves::instance().current();
  CUstream replaced = nullptr;
  if (reserve != nullptr && !reserve->empty()) {
    replaced = reserve->back();
    reserve->pop_back();
  }
  lock.unlock();
  if (replaced != nullptr) driver().cuStreamDestroy_v2(replaced);
  return new_stream(priority);
}

void destroy_stream(CUstream_st* stream) noexcept {
  try {
    driver().cuStreamDestroy_v2(stream);
    add_to_reserve();
  } catch (const std::exception&) {
    return;  // CUDA has ended, or this thread has no context.
  }
}

}  // namespace venturi
