// What stands for UCX in a build without it.
#include "pipeline/transport/ucx/ucx.hpp"

namespace venturi {

std::shared_ptr<UcxStripe> open_ucx(const std::optional<DeviceIdentity>& /*gpu*/,
                                    size_t /*interface*/, size_t /*number*/) {
  throw Error(Status::invalid_usage, "this build of Venturi has no UCX support");
}

std::unique_ptr<Transport> connect_ucx(const TransportContext& /*context*/) {
  throw Error(Status::internal_error, "there is no UCX worker to start");
}

}  // namespace venturi
