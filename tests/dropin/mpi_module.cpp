// A module that brings the real MPI with it, as mpi4py does.
#include <mpi.h>

#include <cstdio>
#include <vector>

extern "C" int run() {
  MPI_Init(nullptr, nullptr);
  std::vector<int> numbers(40000, 1);
  MPI_Allreduce(MPI_IN_PLACE, numbers.data(), static_cast<int>(numbers.size()), MPI_INT, MPI_SUM,
                MPI_COMM_WORLD);
  std::printf("MPI gave %d\n", numbers.back());
  return MPI_Finalize();
}
