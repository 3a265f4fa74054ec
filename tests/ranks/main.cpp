#include "tests/ranks/world.hpp"

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  const int result = venturi::test::run_catch(argc, argv);
  // The other ranks may be waiting for this one, and mpirun ends them.
  if (result == 1) return result;
  venturi::test::World::destroy_shared();
  MPI_Finalize();
  return result;
}
