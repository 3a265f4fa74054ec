// Keeps a communicator's calls in order, from whatever stream or graph they come.
#pragma once

#include <map>
#include <optional>

#include "base/cuda.hpp"
#include "base/driver.hpp"
#include "pipeline/engine/resident/executor.hpp"

namespace venturi::engine {

/// Our kernels share their rings' counters, and programs count on NCCL's being in order too. So all
/// are chained by one event. A graph waits for it and records it as an external event, which takes
/// effect at each launch of the graph.
class CallOrder {
 public:
  CallOrder();

  [[nodiscard]] cudaStream_t own_stream() const { return own_stream_.get(); }
  [[nodiscard]] bool is_idle() const {
    return cudaEventQuery(last_call_.get()) != cudaErrorNotReady;
  }

  /// Sets the launch's capture, and returns the stream for its kernel.
  cudaStream_t begin(Launch& launch);

  /// Call it once the kernel is launched.
  void resume(const Launch& launch) const;

  void join(const Launch& launch);

  /// In place of begin() and join(), for NCCL's work alone on one stream. The first returns false,
  /// having done nothing, if the stream is captured or another context is current.
  bool enter_eagerly(cudaStream_t stream);
  void leave_eagerly(cudaStream_t stream);

 private:
  /// Within one graph, external events order nothing, so it has an event of its own for the chain.
  struct Capture {
    std::weak_ptr<void> graph;
    Event last_call;
  };

  /// Makes `later` wait for what `earlier` has so far.
  void order(cudaStream_t earlier, cudaStream_t later) const;
  void enter(cudaStream_t stream, u64 capture);
  void leave(cudaStream_t stream, u64 capture);

  Stream own_stream_ = make_stream();
  Event scratch_ = make_event();
  Event forked_ = make_event();
  Event last_call_ = make_event();
  std::map<u64, Capture> captures_;  ///< Several can be under way at once.
  CUcontext context_ = nullptr;
  std::optional<cudaStream_t> forwarded_on_;  ///< That of the last call, if it was NCCL's alone.
};

}  // namespace venturi::engine
