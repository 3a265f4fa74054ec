#include "tools/info/machine.hpp"

#include <functional>
#include <iomanip>

#include "base/device.hpp"
#include "base/shared_library.hpp"
#include "pipeline/transport/nccl/nccl.hpp"
#include "pipeline/transport/net/interface.hpp"
#include "pipeline/transport/ucx/ucx.hpp"
#include "tools/support/mpi.hpp"
#include "tools/support/origin.hpp"
#if VENTURI_WITH_CUDA
#include "base/cuda.hpp"
#endif
#if VENTURI_WITH_NCCL
#include "pipeline/transport/nccl/library.hpp"
#endif

namespace venturi::info {
namespace {

std::string line(const std::string& name, const std::function<std::string()>& find) {
  const std::string start = concat("  ", std::left, std::setw(9), name);
  try {
    return start + find() + '\n';
  } catch (const Error& error) {
    return concat(start, "none: ", error.what(), '\n');
  }
}

std::string describe_gpu(int device, int count) {
  const DeviceIdentity identity = device_identity(device);
  std::string text = identity.pci_bus_id.data();
#if VENTURI_WITH_CUDA
  cudaDeviceProp properties{};
  VENTURI_CUDA(cudaGetDeviceProperties(&properties, device));
  text = concat(properties.name, ", sm_", properties.major, properties.minor, ", ",
                properties.totalGlobalMem / mib, " MiB, at ", text);
#endif
  std::string peers;
  for (int other = 0; other < count; ++other) {
    const DeviceIdentity peer = device_identity(other);
    if (other == device || !can_access(device, peer)) continue;
    peers += concat(peers.empty() ? "" : ", ", other,
                    joined_by_nvlink(identity, peer) ? " (NVLink)" : "");
  }
  if (count == 1) return text;
  return text + (peers.empty() ? "; no peer access" : "; peer access to " + peers);
}

std::string describe_gpus() {
  const DeviceSearch gpus = find_devices();
  if (gpus.count == 0) return line("GPU", [&] { return "none: " + gpus.why_none; });
  std::string lines;
  for (int device = 0; device < gpus.count; ++device)
    lines += line(concat("GPU ", device), [&] { return describe_gpu(device, gpus.count); });
  return lines;
}

std::string describe_nccl() {
#if VENTURI_WITH_NCCL
  return nccl_release() + support::from_library_of(nccl().ncclGetVersion);
#else
  return "none: " + why_no_nccl();
#endif
}

std::string describe_ucx() {
  open_ucx(std::nullopt);  // A UCX that cannot open the network is of no use.
  auto* const version = SharedLibrary("libucp.so.0").find<const char*()>("ucp_get_version_string");
  return version() + support::from_library_of(version);
}

std::string describe_network() {
  const Surroundings surroundings = read_surroundings();
  std::string text;
  for (const Interface& interface : fastest_of(choose_interfaces(list_interfaces(), surroundings)))
    text += concat(text.empty() ? "" : ", ", interface.name);
  for (const std::string& port : list_rdma_ports(surroundings)) text += ", RDMA port " + port;
  const double gbps = network_gbps(surroundings);
  if (gbps > 0) return concat(text, ": ", gbps, " Gbit/s");
  return text + ": the system reports no rate";
}

}  // namespace

std::string describe_machine() {
  std::string lines = describe_gpus();
  lines += line("NCCL", describe_nccl);
  lines += line("MPI", [] { return support::mpi().describe(); });
  lines += line("UCX", describe_ucx);
  return lines + line("network", describe_network);
}

}  // namespace venturi::info
