#include "base/cuda.hpp"
#include "base/device.hpp"

namespace venturi {

DeviceSearch find_devices() {
  DeviceSearch search;
  cudaError_t result = cudaGetDeviceCount(&search.count);
  if (result == cudaSuccess) result = cudaGetDevice(&search.current);
  if (result == cudaSuccess) return search;
  cudaGetLastError();
  return {.why_none = concat("no usable GPU (", cudaGetErrorString(result), ")")};
}

DeviceScope::DeviceScope(int device) {
  if (device == no_device) return;
  int current = no_device;
  VENTURI_CUDA(cudaGetDevice(&current));
  // Also when it is current already: this binds its context to a thread that is new to CUDA.
  VENTURI_CUDA(cudaSetDevice(device));
  if (current != device) previous_device_ = current;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  if (cudaThreadExchangeStreamCaptureMode(&mode) == cudaSuccess) previous_capture_mode_ = mode;
}

DeviceScope::~DeviceScope() {
  if (previous_capture_mode_) {
    auto mode = static_cast<cudaStreamCaptureMode>(*previous_capture_mode_);
    cudaThreadExchangeStreamCaptureMode(&mode);
  }
  if (previous_device_ != no_device) cudaSetDevice(previous_device_);
}

int device_of(const void* pointer) {
  cudaPointerAttributes attributes{};
  VENTURI_CUDA(cudaPointerGetAttributes(&attributes, pointer));
  if (attributes.type == cudaMemoryTypeManaged) return find_devices().current;
  return attributes.type == cudaMemoryTypeDevice ? attributes.device : no_device;
}

std::string device_identity(int device) {
  cudaDeviceProp properties{};
  VENTURI_CUDA(cudaGetDeviceProperties(&properties, device));
  return {properties.uuid.bytes, sizeof(properties.uuid.bytes)};
}

bool stream_idle(CUstream_st* stream) {
  return is_ready(cudaStreamQuery(stream), "cudaStreamQuery on the caller's stream");
}

bool stream_capturing(CUstream_st* stream) {
  cudaStreamCaptureStatus status{};
  VENTURI_CUDA(cudaStreamIsCapturing(stream, &status));
  return status != cudaStreamCaptureStatusNone;
}

}  // namespace venturi
