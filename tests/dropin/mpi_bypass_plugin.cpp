// A library that a program opens after MPI_Init.
#include "tests/dropin/mpi_bypass.hpp"

extern "C" [[gnu::visibility("default")]] int receive_directly(int* numbers, int room, int peer) {
  MPI_Status status{};
  PMPI_Recv(numbers, room, MPI_INT, peer, 0, MPI_COMM_WORLD, &status);
  return bypass::count_in(status);
}
