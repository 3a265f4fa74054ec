// The mock's operations and groups.
#pragma once

#include "tests/dropin/mock_nccl.hpp"

namespace venturi::mock {

enum class Kind : u8 {
  send,
  recv,
  alltoall,
  gather,
  scatter,
  broadcast,
  allgather,
  allreduce,
  reducescatter,
  reduce,
};

struct Request {
  Kind kind;
  ncclComm_t comm;
  const void* input;
  void* output;
  size_t count;
  ncclDataType_t type;
  int root = 0;  ///< Or the peer.
  ncclRedOp_t op = ncclSum;
};

/// Checks the arguments, and runs the operation now or at the end of this thread's group.
ncclResult_t submit(const Request& request);

void start_group();
ncclResult_t end_group();

}  // namespace venturi::mock
