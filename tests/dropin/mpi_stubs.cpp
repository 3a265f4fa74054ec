// Serial stubs of MPI, as sequential builds of solvers have them: no PMPI_ names, and handles of
// their own.
#include <cstring>

// NOLINTBEGIN(readability-identifier-naming): the names are MPI's.
extern "C" {

int MPI_Init(int* /*argc*/, char*** /*argv*/) { return 0; }

/// The type is the size of an element.
int MPI_Allreduce(const void* from, void* to, int count, int type, int /*op*/, int /*comm*/) {
  std::memcpy(to, from, static_cast<size_t>(count) * static_cast<size_t>(type));
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
