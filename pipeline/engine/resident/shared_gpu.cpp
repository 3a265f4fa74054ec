#include "pipeline/engine/resident/shared_gpu.hpp"

#include <algorithm>
#include <map>

#include "base/cuda.hpp"
#include "base/driver.hpp"

namespace venturi::engine {

SharedGpu& SharedGpu::current() {
  struct Entry {
    std::mutex making;
    std::unique_ptr<SharedGpu> gpu;
  };
  static std::mutex mutex;
  static auto* const by_context = new std::map<u64, Entry>;
  const u64 context = context_id();
  std::unique_lock listing(mutex);
  Entry& entry = (*by_context)[context];
  listing.unlock();
  const std::lock_guard lock(entry.making);
  if (!entry.gpu) entry.gpu.reset(new SharedGpu);
  return *entry.gpu;
}

SharedGpu::SharedGpu() {
  const Stream stream = make_stream();
  VENTURI_CUDA(cudaMemsetAsync(taken_.data(), 0, taken_.size(), stream.get()));
  VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
}

WaitingBudget SharedGpu::budget_within(u64 sms) {
  const std::lock_guard lock(mutex_);
  sms_ = std::min(sms_, sms);
  return {reinterpret_cast<u64*>(taken_.data()), sms_};
}

}  // namespace venturi::engine
