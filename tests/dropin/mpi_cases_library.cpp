// A library of the cases' program, whose calls are bound lazily.
#include <mpi.h>

#if MPI_VERSION >= 4
extern "C" [[gnu::visibility("default")]] void broadcast_from_library(int* number) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibcast_c(number, 1, MPI_INT, 0, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}
#endif
