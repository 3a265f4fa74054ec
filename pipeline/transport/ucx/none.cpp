// What stands for UCX in a build without it.
#include "pipeline/transport/ucx/ucx.hpp"

namespace venturi {

std::shared_ptr<UcxStripe> open_ucx(size_t /*interface*/, size_t /*number*/) {
  throw Error(Status::invalid_usage, "this build of Venturi has no UCX support");
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the real one keeps the routes.
std::unique_ptr<UcxTransport> start_ucx_transport(UcxRoutes /*routes*/,
                                                  const UcxSettings& /*settings*/) {
  throw Error(Status::internal_error, "there is no UCX worker to start");
}

}  // namespace venturi
