#include <span>

#include "base/cuda.hpp"
#include "base/device.hpp"
#include "base/driver.hpp"

namespace venturi {

namespace {

/// By the driver's own record, which the runtime does not show.
bool has_context() {
  CUcontext context = nullptr;
  return driver().cuCtxGetCurrent(&context) == CUDA_SUCCESS && context != nullptr;
}

void update_dependencies(cudaStream_t stream, std::span<cudaGraphNode_t> nodes, unsigned how) {
#if CUDART_VERSION >= 13000
  VENTURI_CUDA(
      cudaStreamUpdateCaptureDependencies(stream, nodes.data(), nullptr, nodes.size(), how));
#else
  VENTURI_CUDA(cudaStreamUpdateCaptureDependencies(stream, nodes.data(), nodes.size(), how));
#endif
}

}  // namespace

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
  if (current != device) previous_device_ = has_context() ? current : no_device;
  // Also when it is current already: this binds its context to a thread that is new to CUDA.
  VENTURI_CUDA(cudaSetDevice(device));
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  if (cudaThreadExchangeStreamCaptureMode(&mode) == cudaSuccess) previous_capture_mode_ = mode;
}

DeviceScope::~DeviceScope() {
  if (previous_capture_mode_) {
    auto mode = static_cast<cudaStreamCaptureMode>(*previous_capture_mode_);
    cudaThreadExchangeStreamCaptureMode(&mode);
  }
  // A thread that is new to CUDA has device 0, and setting that would make a context there.
  if (previous_device_ == no_device) {
    driver().cuCtxSetCurrent(nullptr);
  } else if (previous_device_) {
    cudaSetDevice(*previous_device_);
  }
}

DeviceIdentity device_identity(int device) {
  cudaDeviceProp properties{};
  VENTURI_CUDA(cudaGetDeviceProperties(&properties, device));
  DeviceIdentity identity{.uuid = std::to_array(properties.uuid.bytes)};
  VENTURI_CUDA(
      cudaDeviceGetPCIBusId(identity.pci_bus_id.data(), identity.pci_bus_id.size(), device));
  return identity;
}

size_t multiprocessor_count(int device) {
  int count = 0;
  VENTURI_CUDA(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device));
  return static_cast<size_t>(count);
}

std::string device_model(int device) {
  cudaDeviceProp properties{};
  VENTURI_CUDA(cudaGetDeviceProperties(&properties, device));
  return properties.name;
}

bool can_access(int device, const DeviceIdentity& other) {
  for (int visible = find_devices().count; visible-- > 0;) {
    if (device_identity(visible) != other) continue;
    int possible = 1;
    if (visible != device) VENTURI_CUDA(cudaDeviceCanAccessPeer(&possible, device, visible));
    return possible != 0;
  }
  return distance_between(device_identity(device), other) != GpuDistance::no_access;
}

bool addresses_pageable_memory(int device) {
  int can = 0;
  VENTURI_CUDA(cudaDeviceGetAttribute(&can, cudaDevAttrPageableMemoryAccess, device));
  return can != 0;
}

std::shared_ptr<CUstream_st> make_own_stream(int device) {
  if (device == no_device) return nullptr;
  const DeviceScope scope(device);
  return make_stream();
}

bool stream_idle(CUstream_st* stream) {
  return is_ready(cudaStreamQuery(stream), "cudaStreamQuery on the caller's stream");
}

u64 capture_id(CUstream_st* stream) {
  cudaStreamCaptureStatus status{};
  unsigned long long id = 0;
  VENTURI_CUDA(cudaStreamGetCaptureInfo(stream, &status, &id));
  return status == cudaStreamCaptureStatusNone ? 0 : id + 1;
}

void attach_to_graph(CUstream_st* stream, std::shared_ptr<void> token) {
  cudaStreamCaptureStatus status{};
  cudaGraph_t graph = nullptr;
  VENTURI_CUDA(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph));
  if (status != cudaStreamCaptureStatusActive) return;
  auto held = std::make_unique<std::shared_ptr<void>>(std::move(token));
  const auto let_go = [](void* pointer) { delete static_cast<std::shared_ptr<void>*>(pointer); };
  cudaUserObject_t object = nullptr;
  VENTURI_CUDA(
      cudaUserObjectCreate(&object, held.get(), let_go, 1, cudaUserObjectNoDestructorSync));
  leak(held);
  VENTURI_CUDA(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
}

void call_at_each_launch(cudaStream_t stream, cudaHostFn_t function, void* argument) {
  cudaStreamCaptureStatus status{};
  cudaGraph_t graph = nullptr;
  VENTURI_CUDA(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph));
  const cudaHostNodeParams call{.fn = function, .userData = argument};
  cudaGraphNode_t node = nullptr;
  VENTURI_CUDA(cudaGraphAddHostNode(&node, graph, nullptr, 0, &call));
  update_dependencies(stream, {&node, 1}, cudaStreamAddCaptureDependencies);
}

void rewind_capture(cudaStream_t stream, const Event& point) {
  update_dependencies(stream, {}, cudaStreamSetCaptureDependencies);
  VENTURI_CUDA(cudaStreamWaitEvent(stream, point.get()));
}

}  // namespace venturi
