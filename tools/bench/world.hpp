// The ranks of a benchmark.
#pragma once

#include "tools/support/mpi.hpp"

namespace venturi::bench {

/// Starts MPI. It is ended only by finalize(), since a rank that fails alone must not wait there.
///
/// The job's ranks are dealt into parts, which each run the operation. Static functions are over
/// the whole job, and all else is of this rank's part.
struct World {
  int parts;
  int rank_in_host = support::mpi().start();
  std::shared_ptr<Bootstrap> job = support::mpi().split(0);
  int rank_in_job = job->rank();
  int ranks_in_job = job->ranks();
  std::shared_ptr<Bootstrap> part = support::mpi().split(color());
  int rank = part->rank();
  int ranks = part->ranks();

  explicit World(int part_count) : parts(part_count) {}

  [[nodiscard]] int color() const { return rank_in_job % parts; }

  static void finalize() { support::mpi().finalize(); }
  static void barrier() { support::mpi().barrier(); }

  /// Each rank's record.
  template <class Record>
  [[nodiscard]] std::vector<Record> gather(const Record& own) const {
    return part->gather(own);
  }

  static double greatest(double value) { return support::mpi().greatest(value); }
  static double total(double value) { return support::mpi().total(value); }
  static u64 total(u64 value) { return support::mpi().total(value); }
};

}  // namespace venturi::bench
