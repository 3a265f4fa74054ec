// CUDA's driver, found at run time. It serves where our runtime does not: for a thread's context,
// and under a driver that is too old for the runtime to start.
#pragma once

#include <cuda.h>

#include "base/portable.hpp"
#include "base/shared_library.hpp"

/// Calls the driver's `function`, and throws if it fails.
#define VENTURI_DRIVER(function, ...) \
  ::venturi::check_driver(::venturi::driver().function(__VA_ARGS__), #function)

namespace venturi {

/// Has only what drivers of CUDA 11 have. Names with a suffix are those that cuda.h maps to.
struct Driver {
  static constexpr const char* name = "libcuda.so.1";

  SharedLibrary library{name};
  VENTURI_IMPORT(cuCtxGetCurrent);
  VENTURI_IMPORT(cuCtxPopCurrent_v2);
  VENTURI_IMPORT(cuCtxPushCurrent_v2);
  VENTURI_IMPORT(cuCtxSetCurrent);
  VENTURI_IMPORT(cuDeviceGet);
  VENTURI_IMPORT(cuDevicePrimaryCtxRelease_v2);
  VENTURI_IMPORT(cuDevicePrimaryCtxRetain);
  VENTURI_IMPORT(cuEventRecord);
  VENTURI_IMPORT(cuGetErrorString);
  VENTURI_IMPORT(cuMemHostAlloc);
  VENTURI_IMPORT(cuMemHostGetFlags);
  VENTURI_IMPORT(cuStreamCreateWithPriority);
  VENTURI_IMPORT(cuStreamDestroy_v2);
  VENTURI_IMPORT(cuStreamIsCapturing);
  VENTURI_IMPORT(cuStreamQuery);
  VENTURI_IMPORT(cuThreadExchangeStreamCaptureMode);
};

/// Throws if there is none.
const Driver& driver();

void check_driver(CUresult result, const char* action);

/// Whether something in this process has started the driver, and it has this device.
bool driver_has(int device);

/// Of the current context. No two in a process's life have the same, also across a device reset.
u64 context_id();

/// What DeviceScope does, by the driver alone.
class ContextScope {
 public:
  explicit ContextScope(int device);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  CUdevice device_ = 0;
  CUstreamCaptureMode capture_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace venturi
