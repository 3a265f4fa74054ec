// Makes one rank's part of a call with MPI.
#pragma once

#include <mpi.h>

#include "tools/support/call.hpp"

namespace venturi::support {

/// Host memory, not in place. MPI has no floats below 32 bits, so they are reduced as integers, and
/// `avg` and `premul_sum` as sums: as many bytes move, with less work.
void call_mpi(const Call& call, int rank, const Buffers& buffers, MPI_Comm comm);

}  // namespace venturi::support
