// A profiler, to be preloaded.
#include <mpi.h>

#include <cstdio>

// NOLINTNEXTLINE(readability-identifier-naming): the name is MPI's.
int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  std::printf("the profiler saw %d elements\n", count);
  return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}
