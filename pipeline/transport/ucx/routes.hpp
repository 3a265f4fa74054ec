// Connects a new communicator's ranks by UCX, over every interface that joins them.
#pragma once

#include "pipeline/transport/bootstrap.hpp"
#include "pipeline/transport/ucx/ucx.hpp"

namespace venturi {

/// The same on all ranks.
struct StripeLimits {
  size_t least = 1;
  size_t most = most_ucx_threads;
};

/// Collective. Ranks with the same `host` may have the same addresses.
UcxRoutes connect_by_ucx(Bootstrap& bootstrap, std::span<const int> peers, u64 host,
                         const std::optional<DeviceIdentity>& gpu, StripeLimits stripes,
                         double timeout_seconds);

}  // namespace venturi
