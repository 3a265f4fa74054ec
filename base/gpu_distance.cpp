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

  /// Throws if there is no library.
  static const Nvml& instance() {
    static const Nvml& nvml = *new Nvml;
    return nvml;
  }

  /// Null if it is not found.
  [[nodiscard]] Device device_of(const DeviceIdentity& gpu) const {
    Device device = nullptr;
    return started && find_device(gpu.pci_bus_id.data(), &device) == 0 ? device : nullptr;
  }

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
    const Nvml& nvml = Nvml::instance();
    const Nvml::Device first = nvml.device_of(one);
    const Nvml::Device second = nvml.device_of(other);
    return first != nullptr && second != nullptr ? nvml.distance(first, second)
                                                 : GpuDistance::no_access;
  } catch (const Error&) {
    return GpuDistance::no_access;
  }
}

u64 nvlink_domain_of(const DeviceIdentity& gpu) {
  struct Fabric {  // nvmlGpuFabricInfo_v2_t
    u32 version = 2 << 24 | sizeof(Fabric);
    std::array<char, 16> cluster{};
    int status = 0;
    u32 clique = 0;
    u8 state = 0;
    u32 health = 0;
  } fabric;
  constexpr u8 completed = 3;
  try {
    const Nvml& nvml = Nvml::instance();
    const Nvml::Device device = nvml.device_of(gpu);
    if (device == nullptr || nvml.library.find<int(Nvml::Device, Fabric*)>(
                                 "nvmlDeviceGetGpuFabricInfoV")(device, &fabric) != 0)
      return 0;
  } catch (const Error&) {
    return 0;
  }
  if (fabric.state != completed || fabric.cluster == decltype(fabric.cluster){}) return 0;
  return std::hash<std::string>()(
      concat(std::string_view(fabric.cluster.data(), fabric.cluster.size()), fabric.clique));
}

}  // namespace venturi
