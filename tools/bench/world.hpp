// The ranks of a benchmark.
#pragma once

#include <mpi.h>

#include "base/portable.hpp"

namespace venturi::bench {

/// Starts MPI. It is ended only by finalize(), since a rank that fails alone must not wait there.
struct World {
  int rank = 0;
  int ranks = 1;
  int rank_in_host = 0;

  World() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm host = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &rank_in_host);
    MPI_Comm_free(&host);
  }

  static void finalize() { MPI_Finalize(); }
  static void barrier() { MPI_Barrier(MPI_COMM_WORLD); }

  /// The record that the next rank passed.
  template <class Record>
  [[nodiscard]] Record from_right(Record own) const {
    MPI_Sendrecv_replace(&own, sizeof(own), MPI_BYTE, (rank + ranks - 1) % ranks, 0,
                         (rank + 1) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return own;
  }

  static double greatest(double value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return value;
  }

  static u64 total(u64 value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    return value;
  }
};

}  // namespace venturi::bench
