// A rank's place among those of an mpirun job, whatever library they talk by.
#pragma once

#include <mpi.h>

#include "tests/harness/harness.hpp"
#include "tools/support/call.hpp"

namespace venturi::test {

struct Seat {
  /// Collective.
  explicit Seat(MPI_Comm among = MPI_COMM_WORLD);

  static int own_rank(MPI_Comm among = MPI_COMM_WORLD);
  static int rank_count(MPI_Comm among = MPI_COMM_WORLD);

  [[nodiscard]] int right() const { return (rank + 1) % ranks; }
  [[nodiscard]] int left() const { return (rank + ranks - 1) % ranks; }

  [[nodiscard]] support::Call call(support::Pattern pattern, ElementType type, size_t count,
                                   ReduceOp op = ReduceOp::sum, int root = 0) const {
    return {pattern, ranks, count, type, op, root, varied_factors(type, hosts.size())};
  }

  int rank;
  int ranks;
  std::vector<u64> hosts;  ///< By rank, from each one's VENTURI_HOSTID.
  MemorySpace space = memory_under_test(own_rank());
};

/// The `main` of a test program under mpirun. `at_end` runs before MPI ends.
int run_on_ranks(int argc, char** argv, int thread_level, const std::function<void()>& at_end = {});

}  // namespace venturi::test
