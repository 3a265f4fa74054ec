// Questions about GPUs that also have an answer without a driver, and in a build without CUDA.
#pragma once

#include <optional>
#include <string>

#include "base/memory.hpp"

namespace venturi {

inline constexpr int no_device = -1;

struct DeviceSearch {
  int count = 0;
  int current = no_device;  ///< The calling thread's device.
  std::string why_none;
};

DeviceSearch find_devices();

/// For a scope, makes `device` current and lets this thread call CUDA while a graph is being
/// captured in global mode. Does nothing for `no_device`.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  int previous_device_ = no_device;
  std::optional<int> previous_capture_mode_;
};

/// The device whose memory `pointer` is in, or `no_device` for host memory. Managed memory counts
/// as the current device's.
int device_of(const void* pointer);

/// A text that is the same only for the same physical GPU.
std::string device_identity(int device);

/// Whether all the work queued on the stream is done.
bool stream_idle(CUstream_st* stream);

/// Whether the stream is being captured into a graph.
bool stream_capturing(CUstream_st* stream);

}  // namespace venturi
