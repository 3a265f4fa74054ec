// Keeps a communicator's calls in order, from whatever stream or graph they come.
#pragma once

#include <map>

#include "base/cuda.hpp"
#include "pipeline/device/gpu_executor.hpp"

namespace venturi::device {

/// Our kernels share their rings' counters, and programs count on NCCL's being in order too. So all
/// are chained by one event. A graph waits for it and records it as an external event, which takes
/// effect at each launch of the graph.
class CallOrder {
 public:
  CallOrder() { VENTURI_CUDA(cudaEventRecord(last_call_.get(), own_stream())); }

  [[nodiscard]] cudaStream_t own_stream() const { return own_stream_.get(); }
  [[nodiscard]] bool is_idle() const {
    return cudaEventQuery(last_call_.get()) != cudaErrorNotReady;
  }

  /// Sets the launch's capture, and returns the stream for its kernel.
  cudaStream_t begin(Launch& launch);

  /// Call it once the kernel is launched.
  void resume(const Launch& launch) const;

  void join(const Launch& launch);

  // For one stream and no fork, these are all that begin() and join() do.
  void enter(cudaStream_t stream, u64 capture);
  void leave(cudaStream_t stream, u64 capture);

 private:
  /// Within one graph, external events order nothing, so it has an event of its own for the chain.
  struct Capture {
    std::weak_ptr<void> graph;
    Event last_call;
  };

  /// Makes `later` wait for what `earlier` has so far.
  void order(cudaStream_t earlier, cudaStream_t later) const;

  Stream own_stream_ = make_stream();
  Event scratch_ = make_event();
  Event forked_ = make_event();
  Event last_call_ = make_event();
  std::map<u64, Capture> captures_;  ///< Several can be under way at once.
};

}  // namespace venturi::device
