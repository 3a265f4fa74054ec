// Finds out what each rank of a new communicator has.
#pragma once

#include <memory>
#include <vector>

#include "base/surroundings.hpp"
#include "comm/bootstrap/agreement.hpp"
#include "pipeline/transport/ucx/ucx.hpp"

namespace venturi {

/// Starts CUDA only if the options allow a GPU.
DeviceSearch usable_devices(const Options& options);

struct Survey {
  std::vector<Profile> profiles;
  std::shared_ptr<UcxStripe> ucx;  ///< Opened only if it may be needed.
};

/// Equal for ranks that can share memory.
u64 host_of(const Surroundings& surroundings);

/// Collective. Throws if the ranks differ in their options.
Survey survey_ranks(Bootstrap& bootstrap, const Options& options, const NcclSettings& nccl,
                    const DeviceSearch& gpu, bool has_mpi);

/// Collective. Until this has found otherwise, the survey says that UCX can be had.
void try_ucx(Bootstrap& bootstrap, Survey& survey);

}  // namespace venturi
