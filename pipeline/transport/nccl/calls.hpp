// Operations as calls to NCCL.
#pragma once

#include <span>

#include "pipeline/plan/operation.hpp"
#include "pipeline/transport/nccl/library.hpp"

namespace venturi {

/// Call it in an NCCL group. All-to-all, gather and scatter become sends and receives, since NCCL
/// has them only from release 2.28.
void enqueue_on_nccl(const Operation& operation, ncclComm_t communicator);

void enqueue_group_on_nccl(std::span<const Operation> group, ncclComm_t communicator);

/// The groups of collectives for which NCCL connects all that those up to the size of `scratch`
/// need.
std::vector<std::vector<Operation>> connecting_groups(int rank, int ranks, std::span<u8> scratch,
                                                      CUstream_st* stream);

}  // namespace venturi
