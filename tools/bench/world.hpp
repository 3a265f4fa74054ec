// The ranks of a benchmark.
#pragma once

#include <mpi.h>

#include <vector>

#include "base/portable.hpp"

namespace venturi::bench {

/// Starts MPI. It is ended only by finalize(), since a rank that fails alone must not wait there.
///
/// The job's ranks are dealt into parts, which each run the operation. Static functions are over
/// the whole job, and all else is of this rank's part.
struct World {
  int parts;
  int rank_in_job = 0;
  int ranks_in_job = 1;
  int rank_in_host = 0;
  MPI_Comm part = MPI_COMM_NULL;
  int rank = 0;
  int ranks = 1;

  explicit World(int part_count) : parts(part_count) {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_in_job);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks_in_job);
    MPI_Comm_split(MPI_COMM_WORLD, color(), 0, &part);
    MPI_Comm_rank(part, &rank);
    MPI_Comm_size(part, &ranks);
    MPI_Comm host = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &rank_in_host);
    MPI_Comm_free(&host);
  }

  [[nodiscard]] int color() const { return rank_in_job % parts; }

  static void finalize() { MPI_Finalize(); }
  static void barrier() { MPI_Barrier(MPI_COMM_WORLD); }

  /// Each rank's record.
  template <class Record>
  [[nodiscard]] std::vector<Record> gather(const Record& own) const {
    std::vector<Record> all(static_cast<size_t>(ranks));
    MPI_Allgather(&own, sizeof(own), MPI_BYTE, all.data(), sizeof(own), MPI_BYTE, part);
    return all;
  }

  static double greatest(double value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return value;
  }

  static double total(double value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return value;
  }

  static u64 total(u64 value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    return value;
  }
};

}  // namespace venturi::bench
