/* Sums a vector over the ranks of an MPI job. Device buffers work the same way, with their stream.
 */
#include <stdio.h>
#include <stdlib.h>
#include <venturi_mpi.h>

static void check(venturiResult_t result) {
  if (result == venturiSuccess) return;
  fprintf(stderr, "%s\n", venturiGetLastError(NULL));
  MPI_Abort(MPI_COMM_WORLD, 1);
}

enum { count = 1 << 22 };
static float values[count];

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  venturiComm_t comm = NULL;
  check(venturiCommInitMpi(&comm, MPI_COMM_WORLD, NULL));
  int rank = 0;
  int ranks = 0;
  check(venturiCommUserRank(comm, &rank));
  check(venturiCommCount(comm, &ranks));

  for (int i = 0; i < count; ++i) values[i] = (float)(i % 100 + rank);
  check(venturiAllReduce(values, values, count, venturiFloat32, venturiSum, comm, NULL));
  int wrong = 0;
  for (int i = 0; i < count; ++i) {
    const int expected = i % 100 * ranks + ranks * (ranks - 1) / 2;
    wrong += values[i] != (float)expected;
  }

  venturiStats_t stats = VENTURI_STATS_INITIALIZER;
  check(venturiCommGetStats(comm, &stats));
  printf("rank %d: %s; %llu bytes crossed the %s link as %llu\n", rank,
         wrong == 0 ? "exact" : "WRONG", (unsigned long long)stats.rawBytes, stats.link,
         (unsigned long long)stats.wireBytes);
  check(venturiCommDestroy(comm));
  MPI_Finalize();
  return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
