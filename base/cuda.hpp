// Checked CUDA calls, and owners of streams and events.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string_view>

#include "base/error.hpp"
#include "base/kernels.hpp"
#include "base/stream_reserve.hpp"

#define VENTURI_CUDA(call) ::venturi::check_cuda((call), #call)

namespace venturi {

inline void check_cuda(cudaError_t result, std::string_view action) {
  if (result == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch would report this error as its own.
  throw Error(Status::cuda_error, action, " failed: ", cudaGetErrorString(result));
}

/// Checks the result of a query, for which "not ready" is no error.
inline bool is_ready(cudaError_t result, std::string_view action) {
  if (result == cudaErrorNotReady) return false;
  check_cuda(result, action);
  return true;
}

struct CudaDestroy {
  void operator()(cudaStream_t stream) const noexcept { destroy_stream(stream); }
  void operator()(cudaEvent_t event) const noexcept { cudaEventDestroy(event); }
};

using Stream = std::unique_ptr<CUstream_st, CudaDestroy>;
using Event = std::unique_ptr<CUevent_st, CudaDestroy>;

enum class StreamPriority { usual, highest };

/// A stream that does not synchronise with the default stream.
inline Stream make_stream(StreamPriority priority = StreamPriority::highest) {
  int lowest = 0;
  int highest = 0;
  VENTURI_CUDA(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
  return Stream(create_stream(priority == StreamPriority::highest ? highest : lowest));
}

inline Event make_event(unsigned flags = cudaEventDisableTiming) {
  cudaEvent_t event = nullptr;
  VENTURI_CUDA(cudaEventCreateWithFlags(&event, flags));
  return Event(event);
}

/// If `stream` is being captured, makes the graph hold `token` for as long as it or a copy lives.
void attach_to_graph(cudaStream_t stream, std::shared_ptr<void> token);

/// Has `function` run as each launch of the stream's graph begins, and before the stream's next
/// work.
void call_at_each_launch(cudaStream_t stream, cudaHostFn_t function, void* argument);

/// Has a captured stream go on from a `point` that was recorded on it, in a new branch.
void rewind_capture(cudaStream_t stream, const Event& point);

inline bool has_passed(const Event& event) {
  return is_ready(cudaEventQuery(event.get()), "cudaEventQuery");
}

// For the kernels of libventuri_kernels.

/// Returns whether it is built for sm_90 or later.
template <class... Parameters>
bool preload(void (*kernel)(Parameters...), size_t shared_bytes = 0) {
  cudaFuncAttributes attributes{};
  check_cuda(load_kernel(reinterpret_cast<const void*>(kernel), shared_bytes, attributes),
             "loading a kernel");
  return attributes.ptxVersion >= 90;
}

template <class... Parameters>
void enqueue(void (*kernel)(Parameters...), Grid grid, cudaStream_t stream,
             const Parameters&... arguments) {
  void* pointers[] = {const_cast<void*>(static_cast<const void*>(&arguments))...};
  check_cuda(launch_kernel(reinterpret_cast<const void*>(kernel), grid, pointers, stream),
             "launching a kernel");
}

}  // namespace venturi
