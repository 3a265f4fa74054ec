#include "pipeline/transport/nccl/library.hpp"

#include <link.h>

#include <filesystem>

#include "base/log.hpp"
#include "base/surroundings.hpp"

namespace venturi {
namespace {

constexpr const char* usual = "libnccl.so.2";

/// Python's bindings load their wheel's NCCL only if they miss a symbol, and beside a drop-in they
/// miss none. It lies in the folder of packages that they were loaded from.
std::string nccl_of_python_packages() {
  std::string found;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* result) {
        constexpr std::string_view folder = "-packages/";
        const std::string path = object->dlpi_name;
        const size_t at = path.rfind(folder);
        if (at == std::string::npos) return 0;
        const std::string library = path.substr(0, at + folder.size()) + "nvidia/nccl/lib/" + usual;
        if (std::error_code unknown; !std::filesystem::exists(library, unknown)) return 0;
        *static_cast<std::string*>(result) = library;
        return 1;
      },
      &found);
  return found.empty() ? usual : found;
}

}  // namespace

SharedLibrary open_nccl() {
  constexpr int oldest = NCCL_VERSION(2, 18, 0);
  const bool has_loaded = SharedLibrary::is_loaded(usual);
  const std::string named = read_surroundings().nccl_library;
  const bool takes_named =
      !named.empty() && (SharedLibrary::is_loaded(named.c_str()) || !has_loaded);
  if (!named.empty() && !takes_named) {
    log_line(LogLevel::warn, LogLevel::warn,
             "VENTURI_NCCL_LIBRARY is ignored, since the program has loaded another NCCL");
  }
  const std::string name = takes_named ? named : has_loaded ? usual : nccl_of_python_packages();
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
