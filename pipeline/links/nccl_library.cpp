#include "pipeline/links/nccl_library.hpp"

#include "base/options.hpp"

namespace venturi {

SharedLibrary open_nccl() {
  constexpr int oldest = NCCL_VERSION(2, 18, 0);
  const std::string usual = "libnccl.so.2";
  const std::string named = read_surroundings().nccl_library;
  const bool takes_named = !named.empty() && (SharedLibrary::is_loaded(named.c_str()) ||
                                              !SharedLibrary::is_loaded(usual.c_str()));
  if (!named.empty() && !takes_named) {
    log_line(LogLevel::warn, LogLevel::warn,
             "VENTURI_NCCL_LIBRARY is ignored, since the program has loaded another NCCL");
  }
  const std::string& name = takes_named ? named : usual;
  SharedLibrary library(name.c_str());
  if (library.has("venturiStandsInForNccl")) {
    throw Error(Status::invalid_usage, name,
                " is Venturi's own drop-in; set VENTURI_NCCL_LIBRARY to NCCL's");
  }
  int version = 0;
  if (library.has("ncclGetVersion"))
    library.find<decltype(ncclGetVersion)>("ncclGetVersion")(&version);
  if (version < oldest) throw Error(Status::system_error, name, " is not NCCL 2.18 or later");
  return library;
}

const NcclLibrary& nccl() {
  static const auto* const functions = new NcclLibrary;
  return *functions;
}

void check_nccl(ncclResult_t result, std::string_view action) {
  if (result == ncclSuccess || result == ncclInProgress) return;
  throw Error(result <= ncclRemoteError ? static_cast<Status>(result) : Status::system_error,
              action, " failed: ", nccl().ncclGetErrorString(result), ": ",
              nccl().ncclGetLastError(nullptr));
}

}  // namespace venturi
