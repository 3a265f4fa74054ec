// A module that looks for NCCL's functions in the process, as Python's bindings do.
#include <dlfcn.h>

#include <cstdio>

/// The loader calls it.
extern "C" int run() {
  auto* const get_version = reinterpret_cast<int (*)(int*)>(dlsym(RTLD_DEFAULT, "ncclGetVersion"));
  int version = 0;
  if (get_version == nullptr || get_version(&version) != 0) return 1;
  std::printf("NCCL %d\n", version);
  return std::fflush(stdout);
}
