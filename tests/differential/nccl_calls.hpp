// A rank's communicators, and its calls of NCCL on them. Each throws if a call fails.
#pragma once

#include <nccl.h>

#include <atomic>

#include "tests/differential/nccl_arena.hpp"

#define CHECKED_NCCL(call) ::venturi::differential::check_nccl((call), #call)

namespace venturi::differential {

/// A call that is still in progress has not failed.
void check_nccl(ncclResult_t result, std::string_view call);

/// Polls while the communicator is in progress.
void await(ncclComm_t comm);

/// Waits for all ranks, outside NCCL.
void barrier();

/// Calls this rank's part of the operation.
void submit(const Operation& operation, int rank, const Arena& arena, ncclComm_t comm,
            cudaStream_t stream);

/// Collective over the job. A rank that is not in it gets null.
ncclComm_t create(const Communicator& wanted, int rank, ncclComm_t parent);

inline constexpr size_t scratch_bytes = 8 * mib;

/// Enqueues something for each connection and algorithm of NCCL's, on `scratch_bytes` of memory.
void warm_up(ncclComm_t comm, u8* scratch, cudaStream_t stream);

}  // namespace venturi::differential
