#include "comm/routing/survey.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/limits.hpp"
#include "comm/routing/pace.hpp"
#include "comm/routing/routing.hpp"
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
                  .process = getpid()};
  if (nccl.names_network && options.link == LinkKind::automatic) {
    profile.why_no_ucx = Obstacle("NCCL's settings name a network that only NCCL can take");
  }
  if (gpu.current == no_device) {
    profile.why_no_gpu = Obstacle(gpu.why_none);
    return profile;
  }
  profile.gpu = device_identity(gpu.current);
  if (options.link == LinkKind::automatic || options.link == LinkKind::nccl) {
    profile.why_no_nccl = Obstacle(why_no_nccl());
  }
  return profile;
}

void add_reach(Profiles profiles, int device, size_t rank, Profile& own) {
  if (!own.gpu || profiles.size() > engine::max_ranks) return;
  own.nvlink_to_all = true;
  for (size_t peer = 0; peer < profiles.size(); ++peer) {
    const Profile& other = profiles[peer];
    const bool near = other.host == own.host && other.gpu;
    const GpuDistance distance =
        near ? distance_between(*own.gpu, *other.gpu) : GpuDistance::no_access;
    const bool allowed =
        own.options.link == LinkKind::p2p || distance <= own.nccl.peer_access_within;
    if (near && allowed && can_access(device, *other.gpu)) own.accessible |= u64{1} << peer;
    own.nvlink_to_all = own.nvlink_to_all && (peer == rank || distance == GpuDistance::nvlink);
  }
}

/// UCX aborts the process if it runs out. Both ends connect, and then drop one of the two sockets.
size_t descriptors_for_ucx(Profiles profiles, const Profile& own) {
  constexpr size_t for_process = 12;
  constexpr size_t for_worker = 8;
  const auto neighbours =
      static_cast<size_t>(std::ranges::count(profiles, own.host, &Profile::host));
  const size_t peers = profiles.size() - (own.options.link == LinkKind::ucx ? 1 : neighbours);
  const StripeLimits limits = ucx_stripes(profiles);
  const size_t interfaces = std::max<size_t>(1, data_interfaces(read_surroundings()).size());
  const size_t stripes = std::min(round_up(limits.least, interfaces), limits.most);
  return for_process + 2 * stripes * (for_worker + 2 * peers);
}

}  // namespace

// Ranks open each other's shared memory through /proc, so they must see the same processes, and
// be one user. Others count as another host.
u64 host_of(const Surroundings& surroundings) {
  if (!surroundings.host_id.empty()) return hash_of(surroundings.host_id);
  std::error_code unknown;
  return hash_of(
      concat(boot_id(), std::filesystem::read_symlink("/proc/self/ns/pid", unknown), getuid()));
}

DeviceSearch usable_devices(const Options& options) {
  if (options.memory == MemoryUse::host) return {.why_none = "the memory option is 'host'"};
  return find_devices();
}

Survey survey_ranks(Bootstrap& bootstrap, const Options& options, const NcclSettings& nccl,
                    const DeviceSearch& gpu, bool has_mpi) {
  Profile own;
  bootstrap.together([&] { own = own_profile(options, nccl, gpu, has_mpi); });
  Survey survey{.profiles = bootstrap.gather(own)};
  check_same_options(survey.profiles);
  bootstrap.together(
      [&] { add_reach(survey.profiles, gpu.current, static_cast<size_t>(bootstrap.rank()), own); });
  survey.profiles = bootstrap.gather(own);
  return survey;
}

void try_ucx(Bootstrap& bootstrap, Survey& survey) {
  if (!may_use_ucx(survey.profiles)) return;
  Profile own = survey.profiles[static_cast<size_t>(bootstrap.rank())];
  try {
    require_descriptors(descriptors_for_ucx(survey.profiles, own), "it");
    survey.ucx = open_ucx();
  } catch (...) {
    own.why_no_ucx = Obstacle(concat("UCX cannot be had: ", current_error().what()));
  }
  survey.profiles = bootstrap.gather(own);
}

}  // namespace venturi
