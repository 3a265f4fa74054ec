// What the ranks of a new communicator tell each other, and what they must have in common.
#pragma once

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
  pid_t process = 0;
  std::optional<DeviceIdentity> gpu;
  Obstacle why_no_gpu;
  Obstacle why_no_nccl;

  // Known only once the ranks have seen each other's fields above.
  Obstacle why_no_ucx;
  u64 accessible = 0;  ///< A bit for each rank whose GPU memory this rank's GPU may address.
  bool nvlink_to_all = false;
  double measured_gbps = 0;  ///< What NCCL sent from each rank in the trial, if there was one.
};

using Profiles = std::span<const Profile>;

Topology topology_of(Profiles profiles);

/// Collective. Throws unless all ranks run releases that can talk to each other.
void check_same_versions(Bootstrap& bootstrap);

/// Throws, naming the option, unless all ranks have the same options where they must.
void check_same_options(Profiles profiles);

}  // namespace venturi
