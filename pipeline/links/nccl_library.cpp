#include "pipeline/links/nccl_library.hpp"

#include <dlfcn.h>

#include "base/error.hpp"

namespace venturi {
namespace {

template <class Function>
void resolve(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function == nullptr) throw Error(Status::system_error, "NCCL is too old: it lacks ", name);
}

NcclLibrary load_nccl() {
  // A library that is loaded already is found by this name too, wherever it came from.
  void* library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw Error(Status::system_error, "NCCL cannot be loaded: ", dlerror());
  NcclLibrary functions{};
#define VENTURI_NCCL_RESOLVE(name) resolve(library, "nccl" #name, functions.name);
  VENTURI_NCCL_FUNCTIONS(VENTURI_NCCL_RESOLVE)
#undef VENTURI_NCCL_RESOLVE
  return functions;
}

Status status_of(ncclResult_t result) {
  return result <= ncclRemoteError ? static_cast<Status>(result) : Status::system_error;
}

}  // namespace

const NcclLibrary& nccl() {
  static const NcclLibrary functions = load_nccl();
  return functions;
}

void check_nccl(ncclResult_t result, std::string_view action) {
  if (result == ncclSuccess || result == ncclInProgress) return;
  throw Error(status_of(result), action, " failed: ", nccl().GetErrorString(result), ": ",
              nccl().GetLastError(nullptr));
}

}  // namespace venturi
