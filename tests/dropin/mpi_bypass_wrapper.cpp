// A wrapper of MPI_Recv, as part of a program or as a profiler to be preloaded.
#include <mpi.h>

#include <cstdio>

// NOLINTNEXTLINE(readability-identifier-naming): the name is MPI's.
int MPI_Recv(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
             MPI_Status* status) {
  std::printf("the wrapper saw room for %d elements\n", count);
  return PMPI_Recv(buf, count, datatype, source, tag, comm, status);
}
