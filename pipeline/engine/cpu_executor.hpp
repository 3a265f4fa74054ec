// The device-paced links for a rank without a GPU: the calling thread drives the lanes, and runs
// their steps with the CPU codec.
#pragma once

#include <deque>
#include <memory>

#include "pipeline/engine/batch.hpp"
#include "pipeline/engine/step.hpp"
#include "pipeline/transport/connections.hpp"

namespace venturi::engine {

/// The Engine of lane.hpp. This base always has a free step, and runs each as it is submitted.
class CpuEngine {
 public:
  virtual ~CpuEngine() = default;

  virtual Step* acquire();
  virtual void submit(Step& step);
  virtual bool is_done(const Step& /*step*/) { return true; }
  void recycle(Step& step, const Release& /*release*/) { free_.push_back(&step); }
  static u64 now_ns() { return host_clock_ns(); }

 private:
  std::deque<Step> steps_;
  std::vector<Step*> free_;
};

/// Borrows the fabric.
std::unique_ptr<PolledExecutor> make_cpu_executor(
    Connections& fabric, std::shared_ptr<CpuEngine> engine = std::make_shared<CpuEngine>());

}  // namespace venturi::engine
