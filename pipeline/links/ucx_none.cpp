// What stands for UCX in a build without it.
#include "pipeline/links/ucx.hpp"

namespace venturi {

std::shared_ptr<UcxStripe> open_ucx(size_t /*interface*/, size_t /*number*/) {
  throw Error(Status::invalid_usage, "this build of Venturi has no UCX support");
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the real one keeps the routes.
std::unique_ptr<UcxMover> start_ucx_mover(UcxRoutes /*routes*/,
                                          const UcxMoverSettings& /*settings*/) {
  throw Error(Status::internal_error, "there is no UCX worker to start");
}

}  // namespace venturi
