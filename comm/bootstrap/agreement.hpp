// What the ranks of a new communicator tell each other, and what they must have in common.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "base/cores.hpp"
#include "base/device.hpp"
#include "base/options.hpp"
#include "comm/fallback/nccl_settings.hpp"
#include "comm/routing/topology.hpp"
#include "pipeline/transport/bootstrap.hpp"

namespace venturi {

/// Says why something cannot be had. It is empty if it can.
using Obstacle = FixedText<200>;

struct Profile {
  Options options;
  NcclSettings nccl;
  bool has_mpi = false;
  bool has_rdma = false;
  double network_gbps = 0;  ///< Of the whole host, or 0 if the system does not say.
  Cores cores;
  u64 host = 0;       ///< Equal for ranks that can share memory.
  u64 nccl_host = 0;  ///< Equal for ranks that NCCL takes for one host's.
  u64 process = 0;
  std::optional<DeviceIdentity> gpu;
  u64 socket = 0;  ///< That of its GPU, like the next.
  u64 root_port = 0;
  u64 nvlink_domain = 0;  ///< Only if that can span hosts.
  Obstacle why_no_gpu;
  Obstacle why_no_nccl;

  // Known only once the ranks have seen each other's fields above.
  Obstacle why_no_ucx;
  u64 accessible = 0;  ///< By `local_rank`, a bit for each GPU whose memory this one may address.
  std::optional<u32>
      first_by_nvlink;  ///< The lowest rank that NVLink joins it to, if below its own.
  bool nvlink_to_all = false;
  double measured_gbps = 0;  ///< What NCCL sent from each rank in the trial, if there was one.

  // What place_ranks() works out.
  u32 local_rank = 0;  ///< Among those of its host.
  u32 local_ranks = 1;
  u32 nvlink_island = 0;  ///< The lowest rank that it reaches by NVLink, through others too.
};

using Profiles = std::span<const Profile>;

void place_ranks(std::span<Profile> profiles);

Topology topology_of(Profiles profiles);

inline bool is_on_fabric(Profiles profiles) {
  return std::ranges::all_of(profiles, &Profile::has_rdma);
}

inline bool all_have_history(Profiles profiles) {
  return std::ranges::all_of(profiles,
                             [](const Profile& p) { return p.options.history_bytes > 0; });
}

/// Collective. Throws unless all ranks run releases that can talk to each other.
void check_same_versions(Bootstrap& bootstrap);

/// Throws, naming the option, unless all ranks have the same options where they must.
void check_same_options(Profiles profiles);

}  // namespace venturi
