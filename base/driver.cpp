#include "base/driver.hpp"

namespace venturi {

const Driver& driver() {
  static const auto* const functions = new Driver;
  return *functions;
}

void check_driver(CUresult result, const char* action) {
  if (result == CUDA_SUCCESS) return;
  const char* text = nullptr;
  driver().cuGetErrorString(result, &text);
  throw Error(Status::cuda_error, action, " failed: ", text != nullptr ? text : "unknown error");
}

bool driver_has(int device) {
  CUdevice found = 0;
  return SharedLibrary::is_loaded(Driver::name) &&
         driver().cuDeviceGet(&found, device) == CUDA_SUCCESS;
}

u64 context_id() {
  unsigned long long id = 0;
  check_driver(driver().library.find<decltype(cuCtxGetId)>("cuCtxGetId")(nullptr, &id),
               "cuCtxGetId");
  return id;
}

ContextScope::ContextScope(int device) {
  CUcontext context = nullptr;
  VENTURI_DRIVER(cuDeviceGet, &device_, device);
  VENTURI_DRIVER(cuDevicePrimaryCtxRetain, &context, device_);
  VENTURI_DRIVER(cuCtxPushCurrent_v2, context);
  driver().cuThreadExchangeStreamCaptureMode(&capture_mode_);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has loaded the driver.
ContextScope::~ContextScope() {
  CUcontext context = nullptr;
  driver().cuThreadExchangeStreamCaptureMode(&capture_mode_);
  driver().cuCtxPopCurrent_v2(&context);
  driver().cuDevicePrimaryCtxRelease_v2(device_);
}

}  // namespace venturi
