// The bootstrap of the MPI drop-in.
#pragma once

#include "dropin/mpi/choice.hpp"
#include "pipeline/transport/bootstrap.hpp"

namespace venturi::dropin {

/// Ranks that are all within one of the program's collectives, and so can talk on its communicator.
class Gathering final : public Bootstrap {
 public:
  explicit Gathering(MPI_Comm comm) : comm_(comm) {
    PMPI_Comm_rank(comm, &rank_);
    PMPI_Comm_size(comm, &ranks_);
  }

 private:
  void gather_bytes(const void* mine, void* all, size_t bytes_each) override {
    const auto count = static_cast<int>(bytes_each);
    check_handled(PMPI_Allgather(mine, count, MPI_BYTE, all, count, MPI_BYTE, comm_));
  }

  MPI_Comm comm_;
};

}  // namespace venturi::dropin
