// Preloaded, it stands for a launcher that has no name service.
#include <cstdio>

// NOLINTNEXTLINE(readability-identifier-naming): the name is MPI's.
extern "C" int PMPI_Publish_name(const char* name) {
  std::printf("refused %s\n", name);
  return 1;
}
