#include "pipeline/engine/resident/call_order.hpp"

#include <span>

namespace venturi::engine {
namespace {

/// The id of the capture that all the streams are in, or 0 if they are in none.
u64 common_capture(std::span<const cudaStream_t> streams) {
  const u64 capture = capture_id(streams.front());
  for (cudaStream_t stream : streams.subspan(1)) {
    if (capture_id(stream) == capture) continue;
    throw Error(Status::invalid_usage,
                "a communicator's streams in a group must all be captured into one graph, or none");
  }
  return capture;
}

}  // namespace

CallOrder::CallOrder() {
  leave(own_stream(), 0);
  VENTURI_DRIVER(cuCtxGetCurrent, &context_);
}

// In a capture the fork is a branch of the graph. A stream of ours would stay in that capture until
// it ends, and join it to any other that is under way.
cudaStream_t CallOrder::begin(Launch& launch) {
  launch.capture = common_capture(launch.streams);
  forwarded_on_.reset();
  cudaStream_t first = launch.streams.front();
  for (cudaStream_t stream : launch.streams) order(stream, first);
  enter(first, launch.capture);
  if (launch.has_nccl_work) {
    for (cudaStream_t stream : launch.streams) order(first, stream);
  }
  if (!launch.forks) return first;
  VENTURI_CUDA(cudaEventRecord(scratch_.get(), first));
  if (launch.capture != 0) return first;
  VENTURI_CUDA(cudaStreamWaitEvent(own_stream(), scratch_.get()));
  return own_stream();
}

void CallOrder::resume(const Launch& launch) const {
  if (!launch.forks || launch.capture == 0) return;
  VENTURI_CUDA(cudaEventRecord(forked_.get(), launch.streams.front()));
  rewind_capture(launch.streams.front(), scratch_);
}

void CallOrder::join(const Launch& launch) {
  cudaStream_t first = launch.streams.front();
  if (launch.has_nccl_work) {
    for (cudaStream_t stream : launch.streams) order(stream, first);
  }
  // Streams can share a queue, in which an earlier record would hold up the later launches.
  if (launch.forks && launch.capture == 0 && !launch.has_nccl_work) {
    // The next call need not wait for other communicators that have joined the same stream.
    leave(own_stream(), 0);
    VENTURI_CUDA(cudaStreamWaitEvent(first, last_call_.get()));
  } else {
    if (launch.forks && launch.capture == 0) order(own_stream(), first);
    if (launch.forks && launch.capture != 0)
      VENTURI_CUDA(cudaStreamWaitEvent(first, forked_.get()));
    leave(first, launch.capture);
  }
  for (cudaStream_t stream : launch.streams) order(first, stream);
}

// The driver's functions take less time than the runtime's.
bool CallOrder::enter_eagerly(cudaStream_t stream) {
  // NCCL orders its own calls. But once there has been a graph, its launch may be the last call.
  const bool waits = forwarded_on_ != stream || !captures_.empty();
  // A default stream is that of the current context.
  if (waits || stream == nullptr || stream == cudaStreamLegacy || stream == cudaStreamPerThread) {
    CUcontext current = nullptr;
    if (driver().cuCtxGetCurrent(&current) != CUDA_SUCCESS || current != context_) return false;
  }
  CUstreamCaptureStatus status{};
  if (driver().cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS ||
      status != CU_STREAM_CAPTURE_STATUS_NONE)
    return false;
  if (waits) enter(stream, 0);
  return true;
}

void CallOrder::leave_eagerly(cudaStream_t stream) {
  VENTURI_DRIVER(cuEventRecord, last_call_.get(), stream);
  forwarded_on_ = stream;
}

void CallOrder::order(cudaStream_t earlier, cudaStream_t later) const {
  if (earlier == later) return;
  VENTURI_CUDA(cudaEventRecord(scratch_.get(), earlier));
  VENTURI_CUDA(cudaStreamWaitEvent(later, scratch_.get()));
}

void CallOrder::enter(cudaStream_t stream, u64 capture) {
  if (capture == 0) {
    VENTURI_CUDA(cudaStreamWaitEvent(stream, last_call_.get()));
  } else if (const auto known = captures_.find(capture); known != captures_.end()) {
    VENTURI_CUDA(cudaStreamWaitEvent(stream, known->second.last_call.get()));
  } else {
    VENTURI_CUDA(cudaStreamWaitEvent(stream, last_call_.get(), cudaEventWaitExternal));
    const std::shared_ptr<void> graph = std::make_shared<bool>();
    attach_to_graph(stream, graph);
    std::erase_if(captures_, [](const auto& entry) { return entry.second.graph.expired(); });
    captures_.emplace(capture, Capture{graph, make_event()});
  }
}

void CallOrder::leave(cudaStream_t stream, u64 capture) {
  if (capture == 0) {
    VENTURI_CUDA(cudaEventRecord(last_call_.get(), stream));
    return;
  }
  VENTURI_CUDA(cudaEventRecordWithFlags(last_call_.get(), stream, cudaEventRecordExternal));
  VENTURI_CUDA(cudaEventRecord(captures_.at(capture).last_call.get(), stream));
}

}  // namespace venturi::engine
