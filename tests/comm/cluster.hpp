// Profiles of ranks that need no hardware.
#pragma once

#include "comm/bootstrap/agreement.hpp"

namespace venturi::test {

/// A GPU each, with peer access inside a host, NCCL, UCX and MPI, and neither NVLink nor RDMA.
inline std::vector<Profile> cluster(size_t hosts, size_t ranks_each) {
  std::vector<Profile> profiles(hosts * ranks_each);
  for (size_t rank = 0; rank < profiles.size(); ++rank) {
    const size_t host = rank / ranks_each;
    profiles[rank] = {.has_mpi = true, .host = host, .nccl_host = host, .gpu = DeviceIdentity{}};
    store(profiles[rank].gpu->uuid.data(), rank);
    profiles[rank].accessible = ~u64{0};
  }
  place_ranks(profiles);
  return profiles;
}

}  // namespace venturi::test
