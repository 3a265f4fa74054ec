#include "pipeline/links/nccl_library.hpp"

namespace venturi {

const NcclLibrary& nccl() {
  static const NcclLibrary functions;
  return functions;
}

void check_nccl(ncclResult_t result, std::string_view action) {
  if (result == ncclSuccess || result == ncclInProgress) return;
  throw Error(result <= ncclRemoteError ? static_cast<Status>(result) : Status::system_error,
              action, " failed: ", nccl().ncclGetErrorString(result), ": ",
              nccl().ncclGetLastError(nullptr));
}

}  // namespace venturi
