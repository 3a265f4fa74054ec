// Asks the driver's management library, which unlike CUDA also sees GPUs that this process may not
// use.
#include "base/device.hpp"
#include "base/shared_library.hpp"

namespace venturi {
namespace {

/// The few calls needed, declared here because the toolkit's wheels have no nvml.h. 0 is success.
struct Nvml {
  using Device = struct nvmlDevice_st*;
  enum Capability : int { reads, writes, links };

  SharedLibrary library{"libnvidia-ml.so.1"};
  const bool started = library.find<int()>("nvmlInit_v2")() == 0;
  int (*const find_device)(const char*, Device*) =
      library.find<int(const char*, Device*)>("nvmlDeviceGetHandleByPciBusId_v2");
  int (*const p2p_status)(Device, Device, int, int*) =
      library.find<int(Device, Device, int, int*)>("nvmlDeviceGetP2PStatus");
  int (*const common_ancestor)(Device, Device, int*) =
      library.find<int(Device, Device, int*)>("nvmlDeviceGetTopologyCommonAncestor");

  [[nodiscard]] bool has(Device first, Device second, Capability capability) const {
    int status = -1;
    return p2p_status(first, second, capability, &status) == 0 && status == 0;
  }

  [[nodiscard]] GpuDistance distance(Device first, Device second) const {
    using enum GpuDistance;
    if (has(first, second, links)) return nvlink;
    int level = 0;
    if (!has(first, second, reads) || !has(first, second, writes) ||
        common_ancestor(first, second, &level) != 0) {
      return no_access;
    }
    return level <= 10 ? one_switch : level <= 20 ? switches : level <= 40 ? host_bridge : system;
  }
};

}  // namespace

GpuDistance distance_between(const DeviceIdentity& one, const DeviceIdentity& other) {
  if (one.pci_bus_id == other.pci_bus_id) return GpuDistance::none;
  try {
    static const Nvml& nvml = *new Nvml;
    Nvml::Device first = nullptr;
    Nvml::Device second = nullptr;
    const bool found = nvml.started && nvml.find_device(one.pci_bus_id.data(), &first) == 0 &&
                       nvml.find_device(other.pci_bus_id.data(), &second) == 0;
    return found ? nvml.distance(first, second) : GpuDistance::no_access;
  } catch (const Error&) {
    return GpuDistance::no_access;
  }
}

}  // namespace venturi
