// Calls the stubs, as a program or as a module.
#include <cstdio>

// NOLINTBEGIN(readability-identifier-naming): the names are MPI's.
extern "C" {

int MPI_Init(int* argc, char*** argv);
int MPI_Allreduce(const void* from, void* to, int count, int type, int op, int comm);

int run() {
  const int one = 42;
  int sum = 0;
  const int result = MPI_Init(nullptr, nullptr) + MPI_Allreduce(&one, &sum, 1, sizeof(int), 0, 0);
  std::printf("the stub gave %d\n", sum);
  return result;
}
}
// NOLINTEND(readability-identifier-naming)

int main() { return run(); }
