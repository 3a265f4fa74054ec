#include "tests/ranks/world.hpp"

int main(int argc, char** argv) {
  using namespace venturi::test;
  return run_on_ranks(argc, argv, MPI_THREAD_SERIALIZED, World::destroy_shared);
}
