// The answers of a build without CUDA.
#include "base/device.hpp"
#include "base/error.hpp"

namespace venturi {

DeviceSearch find_devices() { return {.why_none = "this build of Venturi has no CUDA support"}; }

DeviceScope::DeviceScope(int /*device*/) {}

DeviceScope::~DeviceScope() = default;

Location locate(const void* /*pointer*/) { return {}; }

std::shared_ptr<void> pin_for_device(const void* /*start*/, size_t /*bytes*/) { throw_no_cuda(); }

DeviceIdentity device_identity(int /*device*/) { throw_no_cuda(); }

size_t multiprocessor_count(int /*device*/) { throw_no_cuda(); }

std::string device_model(int /*device*/) { throw_no_cuda(); }

bool can_access(int /*device*/, const DeviceIdentity& /*other*/) { return false; }

bool addresses_pageable_memory(int /*device*/) { return false; }

std::shared_ptr<CUstream_st> make_own_stream(int /*device*/) { return nullptr; }

bool stream_idle(CUstream_st* /*stream*/) { return true; }

u64 capture_id(CUstream_st* /*stream*/) { return 0; }

}  // namespace venturi
