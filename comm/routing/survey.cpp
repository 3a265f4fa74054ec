#include "comm/routing/survey.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/limits.hpp"
#include "base/pci.hpp"
#include "comm/routing/obstacles.hpp"
#include "comm/routing/pace.hpp"
#include "comm/routing/routing.hpp"
#include "pipeline/transport/ipc/file_passing.hpp"
#include "pipeline/transport/nccl/nccl.hpp"
#include "pipeline/transport/net/interface.hpp"

namespace venturi {
namespace {

u64 hash_of(const std::string& text) { return std::hash<std::string>()(text); }

std::string boot_id() {
  std::string id;
  std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), id);
  return id;
}

u64 nccl_host_of(const Surroundings& surroundings) {
  if (!surroundings.nccl_host_id.empty()) return hash_of(surroundings.nccl_host_id);
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return hash_of(name.data() + boot_id());
}

Profile own_profile(const Options& options, const NcclSettings& nccl, const DeviceSearch& gpu,
                    bool has_mpi) {
  const Surroundings surroundings = read_surroundings();
  Profile profile{.options = options,
                  .nccl = nccl,
                  .has_mpi = has_mpi,
                  .has_rdma = !list_rdma_ports(surroundings).empty(),
                  .network_gbps = network_gbps(surroundings),
                  .cores = count_cores(),
                  .host = host_of(surroundings),
                  .nccl_host = nccl_host_of(surroundings),
                  .process = hash_of(concat(process_namespace(), ' ', getpid()))};
  if (nccl.names_network && options.link == LinkKind::automatic) {
    profile.why_no_ucx = Obstacle("NCCL's settings name a network that only NCCL can take");
  }
  if (gpu.current == no_device) {
    profile.why_no_gpu = Obstacle(gpu.why_none);
    return profile;
  }
  profile.gpu = device_identity(gpu.current);
  const PciPlace place = pci_place_of(profile.gpu->pci_bus_id.data());
  profile.socket = static_cast<u64>(place.socket);
  profile.root_port = hash_of(place.root_port());
  if (surroundings.host_id.empty()) profile.nvlink_domain = nvlink_domain_of(*profile.gpu);
  if (options.link == LinkKind::automatic || options.link == LinkKind::nccl) {
    profile.why_no_nccl = Obstacle(why_no_nccl());
  }
  return profile;
}

void add_reach(Profiles profiles, int device, size_t rank, Profile& own) {
  if (!own.gpu) return;
  own.nvlink_to_all = true;
  for (size_t peer = profiles.size(); peer-- > 0;) {
    const Profile& other = profiles[peer];
    const bool near = other.host == own.host && other.gpu;
    const GpuDistance distance =
        near ? distance_between(*own.gpu, *other.gpu) : GpuDistance::no_access;
    const bool allowed =
        own.options.link == LinkKind::p2p || distance <= own.nccl.peer_access_within;
    if (near && allowed && other.local_rank < most_with_peer_access &&
        can_access(device, *other.gpu))
      own.accessible |= u64{1} << other.local_rank;
    const bool by_nvlink =
        distance == GpuDistance::nvlink ||
        (!near && own.nvlink_domain != 0 && own.nvlink_domain == other.nvlink_domain);
    if (by_nvlink && peer < rank) own.first_by_nvlink = static_cast<u32>(peer);
    own.nvlink_to_all = own.nvlink_to_all && (peer == rank || by_nvlink);
  }
}

std::vector<Profile> gather_profiles(Bootstrap& bootstrap, const Profile& own) {
  std::vector<Profile> profiles = bootstrap.gather(own);
  place_ranks(profiles);
  return profiles;
}

/// UCX aborts the process if it runs out. Both ends connect, and then drop one of the two sockets.
size_t descriptors_for_ucx(Profiles profiles, int rank) {
  constexpr size_t for_process = 12;
  constexpr size_t for_worker = 8;
  const size_t peers = peers_on(LinkKind::ucx, choose_routing(profiles), profiles, rank).size();
  const StripeLimits limits = ucx_stripes(profiles);
  const size_t interfaces = std::max<size_t>(1, data_interfaces(read_surroundings()).size());
  const size_t stripes = std::min(round_up(limits.least, interfaces), limits.most);
  return for_process + 2 * stripes * (for_worker + 2 * peers);
}

}  // namespace

// Ranks must be one user, and have a folder in which to meet, which is also what NCCL asks of
// containers. Others count as another host.
u64 host_of(const Surroundings& surroundings) {
  if (!surroundings.host_id.empty()) return hash_of(surroundings.host_id);
  struct stat folder{};
  const bool can_meet = stat(shared_folder, &folder) == 0 && access(shared_folder, W_OK) == 0;
  std::error_code unknown;
  return hash_of(
      concat(boot_id(), std::filesystem::read_symlink("/proc/self/ns/user", unknown), getuid(), ' ',
             can_meet ? concat(folder.st_dev, ' ', folder.st_ino) : concat(process_namespace())));
}

DeviceSearch usable_devices(const Options& options) {
  if (options.memory == MemoryUse::host) return {.why_none = "the memory option is 'host'"};
  return find_devices();
}

Survey survey_ranks(Bootstrap& bootstrap, const Options& options, const NcclSettings& nccl,
                    const DeviceSearch& gpu, bool has_mpi) {
  Profile own;
  bootstrap.together([&] { own = own_profile(options, nccl, gpu, has_mpi); });
  Survey survey{.profiles = gather_profiles(bootstrap, own)};
  check_same_options(survey.profiles);
  bootstrap.together(
      [&] { add_reach(survey.profiles, gpu.current, static_cast<size_t>(bootstrap.rank()), own); });
  survey.profiles = gather_profiles(bootstrap, own);
  return survey;
}

void try_ucx(Bootstrap& bootstrap, Survey& survey) {
  if (!may_use_ucx(survey.profiles)) return;
  Profile own = survey.profiles[static_cast<size_t>(bootstrap.rank())];
  try {
    require_descriptors(descriptors_for_ucx(survey.profiles, bootstrap.rank()), "it");
    survey.ucx = open_ucx(own.gpu);
  } catch (...) {
    own.why_no_ucx = Obstacle(concat("UCX cannot be had: ", current_error().what()));
  }
  survey.profiles = gather_profiles(bootstrap, own);
}

}  // namespace venturi
