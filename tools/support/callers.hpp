// Makes one rank's part of a call with Venturi, NCCL or MPI. Each throws if the library refuses.
#pragma once

#include <mpi.h>
#include <venturi.h>

#include <memory>

#include "tools/support/call.hpp"

namespace venturi::support {

void check_venturi(venturiResult_t result);

void call_venturi(const Call& call, int rank, const Buffers& buffers, venturiComm_t comm);

/// Host memory, not in place. MPI has no floats below 32 bits, so they are reduced as integers, and
/// `avg` and `premul_sum` as sums: as many bytes move, with less work.
void call_mpi(const Call& call, int rank, const Buffers& buffers, MPI_Comm comm);

/// Collective. These two need a build with NCCL.
std::shared_ptr<ncclComm> make_stock_nccl(MPI_Comm ranks);
void call_nccl(const Call& call, int rank, const Buffers& buffers, ncclComm* comm);

}  // namespace venturi::support
