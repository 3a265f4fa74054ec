// The ranks of MPI_COMM_WORLD, once all are known to run under Venturi.
#pragma once

#include <mutex>
#include <set>

#include "dropin/mpi/choice.hpp"
#include "pipeline/transport/mpi/mpi.hpp"

namespace venturi::dropin {

/// Collective. Unlike a duplicate, it copies no attribute that a profiler has set. It returns its
/// errors.
MPI_Comm private_copy_of(MPI_Comm comm);

/// All our links share one private communicator, and differ in their tags. A duplicate of each of
/// the program's would run its attribute callbacks and error handlers, and use up MPI's contexts.
class Job {
 public:
  /// For the moment after MPI_Init. Null if all calls must go to MPI.
  static std::unique_ptr<Job> join(bool is_profiled);

  /// Collective.
  explicit Job(const Member& own);
  ~Job();
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  [[nodiscard]] MPI_Comm comm() const { return comm_; }

  /// The job's rank for each of `comm`'s. Empty if one belongs to another job.
  [[nodiscard]] std::vector<int> ranks_of(MPI_Comm comm) const;

  /// The first rank on another host than rank 0's, or 0.
  [[nodiscard]] int first_remote_rank() const;

  [[nodiscard]] Circumstances circumstances_of(std::span<const int> ranks) const;

  /// The first of a link's tags, on which nothing else of this rank's receives.
  int take_tags();
  void return_tags(int first);

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
  MPI_Group group_ = MPI_GROUP_NULL;
  std::vector<Member> members_;
  std::mutex mutex_;
  std::set<int> taken_tags_;
};

}  // namespace venturi::dropin
