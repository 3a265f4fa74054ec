// What stands beside one of the program's MPI communicators. It ends with that, or with MPI.
#pragma once

#include <mpi.h>

#include "comm/dropin/common.hpp"

namespace venturi::dropin {

struct MpiCompanion {
  /// Made by the first call that is compressed, on the mpi link: that keeps MPI's other transfers
  /// going, as a blocking call must, and starts no thread.
  std::shared_ptr<Communicator> communicator;
  std::shared_ptr<CUstream_st> idle_stream;
  bool has_failed = false;  ///< To be made.
  TrafficMeter meter;

  static MpiCompanion& of(MPI_Comm comm);

  /// Collective. It replaces an earlier communicator.
  void create(MPI_Comm comm, int device);
  void close() noexcept;
};

}  // namespace venturi::dropin
