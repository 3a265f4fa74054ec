// What stands beside one of the program's MPI communicators. It ends with that, or with MPI.
#pragma once

#include <mpi.h>

#include <map>

#include "dropin/common.hpp"
#include "dropin/mpi/job.hpp"

namespace venturi::dropin {

struct MpiWrapper {
  std::vector<int> ranks;  ///< In the job.
  int rank;                ///< In the communicator.
  Circumstances circumstances;
  /// Made by the first call that is compressed, on the mpi link: that keeps MPI's other transfers
  /// going, as a blocking call must, and starts no thread.
  std::shared_ptr<Communicator> communicator;
  std::shared_ptr<CUstream_st> idle_stream;
  bool has_failed = false;              ///< To be made.
  std::unique_ptr<TrafficMeter> meter;  ///< With the communicator.
  std::map<OperationKind, VoteThrottle> throttles;
  double measured_gbps = 0;

  /// Collective. It replaces an earlier communicator.
  void create(MPI_Comm comm, int device);

  /// Collective. Gives the circumstances a verdict for buffers such as a call's, which this rank
  /// has on `buffers_device`. Returns whether that took a trial, and so a communicator on `device`.
  bool find_verdict(MPI_Comm comm, bool any_on_device, int buffers_device, int device);
};

/// For the moment after MPI_Init.
void start_wrappers(bool is_profiled);

/// Null unless all ranks run under Venturi.
const Job* running_job();

/// Has MPI_Finalize call `end`, after the program's callbacks and before those set earlier.
void at_finalize(void (*end)());

/// Null, on all its ranks alike, unless all are known to run under Venturi. It sends nothing.
MpiWrapper* wrapper_of(MPI_Comm comm);

/// Null unless wrapper_of() has given it before. Any handle will do, since MPI is not asked.
MpiWrapper* known_wrapper_of(MPI_Comm comm);

/// Runs `end`, which frees `comm`, and returns its result.
int end_with_wrapper(MPI_Comm comm, const std::function<int()>& end);

}  // namespace venturi::dropin
