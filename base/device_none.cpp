// The answers of a build without CUDA.
#include "base/device.hpp"

namespace venturi {

DeviceSearch find_devices() { return {.why_none = "this build of Venturi has no CUDA support"}; }

DeviceScope::DeviceScope(int /*device*/) {}

DeviceScope::~DeviceScope() = default;

int device_of(const void* /*pointer*/) { return no_device; }

std::string device_identity(int /*device*/) { return {}; }

bool stream_idle(CUstream_st* /*stream*/) { return true; }

bool stream_capturing(CUstream_st* /*stream*/) { return false; }

}  // namespace venturi
