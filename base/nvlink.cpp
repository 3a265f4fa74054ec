// Asks the driver's management library, which unlike CUDA also sees GPUs that this process may not
// use.
#include "base/device.hpp"
#include "base/shared_library.hpp"

namespace venturi {
namespace {

/// The few calls needed, declared here because the toolkit's wheels have no nvml.h. 0 is success.
struct Nvml {
  using Device = struct nvmlDevice_st*;
  static constexpr int nvlink_capability = 2;

  SharedLibrary library{"libnvidia-ml.so.1"};
  const bool started = library.find<int()>("nvmlInit_v2")() == 0;
  int (*const find_device)(const char*, Device*) =
      library.find<int(const char*, Device*)>("nvmlDeviceGetHandleByPciBusId_v2");
  int (*const p2p_status)(Device, Device, int, int*) =
      library.find<int(Device, Device, int, int*)>("nvmlDeviceGetP2PStatus");
};

}  // namespace

bool joined_by_nvlink(const DeviceIdentity& one, const DeviceIdentity& other) {
  if (one.pci_bus_id == other.pci_bus_id) return false;
  try {
    static const Nvml& nvml = *new Nvml;
    Nvml::Device first = nullptr;
    Nvml::Device second = nullptr;
    int status = -1;
    return nvml.started && nvml.find_device(one.pci_bus_id.data(), &first) == 0 &&
           nvml.find_device(other.pci_bus_id.data(), &second) == 0 &&
           nvml.p2p_status(first, second, Nvml::nvlink_capability, &status) == 0 && status == 0;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace venturi
