// An NCCL program that leaves an allreduce running when main returns, and waits for it in an exit
// handler. It exits with 1 for a wrong sum.
#include <mpi.h>
#include <nccl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "tools/support/busy.hpp"

namespace {

constexpr size_t count = 8 << 20;
int* numbers = nullptr;

void wait_and_check() {
  const bool is_right = cudaDeviceSynchronize() == cudaSuccess && numbers[count - 1] == 14;
  std::puts(is_right ? "the sum is right" : "the sum is wrong");
  std::fflush(stdout);
  if (!is_right) _exit(1);
}

}  // namespace

int main(int argc, char** argv) {
  if (cudaMallocHost(&numbers, count * sizeof(int)) != cudaSuccess) return 77;
  numbers[count - 1] = 7;
  venturi::support::keep_busy(nullptr, 0);
  std::atexit(wait_and_check);
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  ncclUniqueId id{};
  if (rank == 0) ncclGetUniqueId(&id);
  MPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  ncclComm_t comm = nullptr;
  if (ncclCommInitRank(&comm, 2, id, rank) != ncclSuccess) return 1;
  venturi::support::keep_busy(nullptr, 0.2);
  return ncclAllReduce(numbers, numbers, count, ncclInt, ncclSum, comm, nullptr) == ncclSuccess ? 0
                                                                                                : 1;
}
