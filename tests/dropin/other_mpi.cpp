// A module with an MPI of an unknown kind inside it, whose handles are ints.
#include <cstdio>

namespace {
int has_started = 0;
}

// NOLINTBEGIN(readability-identifier-naming): the names are MPI's.
extern "C" {

int PMPI_Get_library_version(char* version, int* length) {
  *length = std::snprintf(version, 100, "Another MPI");
  return 0;
}

int PMPI_Initialized(int* flag) {
  *flag = has_started;
  return 0;
}

int PMPI_Init(int* /*argc*/, char*** /*argv*/) {
  has_started = 1;
  return 0;
}

int PMPI_Bcast(void* buffer, int count, int datatype, int root, int comm) {
  std::printf("its own MPI got %s %d %d %d %d\n", static_cast<char*>(buffer), count, datatype, root,
              comm);
  return 0;
}

[[gnu::weak, gnu::alias("PMPI_Init")]] int MPI_Init(int* argc, char*** argv);
[[gnu::weak, gnu::alias("PMPI_Bcast")]] int MPI_Bcast(void* buffer, int count, int datatype,
                                                      int root, int comm);

int run() {
  char text[] = "text";
  MPI_Init(nullptr, nullptr);
  return MPI_Bcast(text, 4, 1275068673, 0, 1140850688) + std::fflush(stdout);
}
}
// NOLINTEND(readability-identifier-naming)
