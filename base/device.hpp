// Questions about GPUs that also have an answer without a driver, and in a build without CUDA.
#pragma once

#include <array>
#include <memory>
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
  ~DeviceScope();  // NOLINT(performance-trivially-destructible): only in a build without CUDA.
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  std::optional<int> previous_device_;
  std::optional<int> previous_capture_mode_;
};

struct Location {
  int device = no_device;  ///< Managed memory counts as the current device's.
  bool pageable = true;    ///< Host memory that no kernel can address.
  bool managed = false;
};

Location locate(const void* pointer);

/// Lets kernels address host memory for as long as the result lives.
std::shared_ptr<void> pin_for_device(const void* start, size_t bytes);

/// What tells a GPU from all others, in any process.
struct DeviceIdentity {
  std::array<char, 16> uuid{};
  std::array<char, 16> pci_bus_id{};

  bool operator==(const DeviceIdentity&) const = default;
};

DeviceIdentity device_identity(int device);

size_t multiprocessor_count(int device);

/// Such as "NVIDIA L4".
std::string device_model(int device);

/// Whether kernels on `device` can address the memory of `other`. For one that is not visible, the
/// driver's management library answers, as it does for NCCL.
bool can_access(int device, const DeviceIdentity& other);

/// What lies between two GPUs of a host, nearest first.
enum class GpuDistance : u8 { none, nvlink, one_switch, switches, host_bridge, system, no_access };

/// By the driver's management library. Neither GPU needs to be visible.
GpuDistance distance_between(const DeviceIdentity& one, const DeviceIdentity& other);

/// Equal for GPUs that NVLink joins across hosts, and 0 for one that has no such links.
u64 nvlink_domain_of(const DeviceIdentity& gpu);

inline bool joined_by_nvlink(const DeviceIdentity& one, const DeviceIdentity& other) {
  return distance_between(one, other) == GpuDistance::nvlink;
}

/// Whether kernels on `device` can address host memory that is not pinned.
bool addresses_pageable_memory(int device);

/// A stream on `device` that waits for no other. Null for `no_device`.
std::shared_ptr<CUstream_st> make_own_stream(int device);

/// Whether all the work queued on the stream is done.
bool stream_idle(CUstream_st* stream);

/// A number for the graph capture that the stream is in, or 0 if it is in none.
u64 capture_id(CUstream_st* stream);

}  // namespace venturi
