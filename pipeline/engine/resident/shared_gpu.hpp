// What all of a process's communicators on one GPU have in common.
#pragma once

#include <mutex>

#include "pipeline/engine/resident/launcher.hpp"

namespace venturi::engine {

/// It lasts as long as its context.
class SharedGpu {
 public:
  /// That of the current device. The first call waits for all running kernels.
  static SharedGpu& current();

  [[nodiscard]] const ResidentKernel& kernel() const { return kernel_; }

  /// With at most `sms`. A communicator may lack some of the ranks that share the GPU, so the least
  /// number that any has given counts.
  WaitingBudget budget_within(u64 sms);

 private:
  SharedGpu();

  ResidentKernel kernel_;
  Block taken_{MemorySpace::device, sizeof(u64)};
  std::mutex mutex_;
  u64 sms_ = ~u64{0};
};

}  // namespace venturi::engine
