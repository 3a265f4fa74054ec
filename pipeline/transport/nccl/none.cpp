// What stands for NCCL in a build without it.
#include "base/error.hpp"
#include "pipeline/transport/nccl/nccl.hpp"

namespace venturi {

std::string why_no_nccl() { return "this build of Venturi has no NCCL support"; }

std::string nccl_release() { throw Error(Status::invalid_usage, why_no_nccl()); }

std::unique_ptr<NcclCommunicator> make_nccl_communicator(Bootstrap& /*bootstrap*/,
                                                         double /*timeout_seconds*/) {
  throw Error(Status::invalid_usage, why_no_nccl());
}

void group_handovers(const std::function<void()>& calls) { calls(); }

std::unique_ptr<NcclBootstrap> make_nccl_bootstrap(
    ncclComm* /*communicator*/, double /*timeout_seconds*/,
    std::shared_ptr<NcclLease> /*lease*/)  // NOLINT(performance-unnecessary-value-param)
{
  throw Error(Status::invalid_usage, why_no_nccl());
}

}  // namespace venturi
