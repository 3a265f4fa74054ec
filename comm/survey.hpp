// Finds out what each rank of a new communicator has.
#pragma once

#include <memory>
#include <vector>

#include "comm/agreement.hpp"
#include "pipeline/links/ucx.hpp"

namespace venturi {

/// Starts CUDA only if the options allow a GPU.
DeviceSearch usable_devices(const Options& options);

struct Survey {
  std::vector<Profile> profiles;
  UcxWorkers ucx;  ///< Opened only if it may be needed.
};

/// Equal for ranks that can share memory.
u64 host_of(const Surroundings& surroundings);

/// Collective. Throws if the ranks differ in their options.
Survey survey_ranks(Bootstrap& bootstrap, const Options& options, const NcclSettings& nccl,
                    const DeviceSearch& gpu, bool has_mpi);

}  // namespace venturi
