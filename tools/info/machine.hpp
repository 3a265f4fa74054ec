// What this process finds on its machine.
#pragma once

#include <string>

namespace venturi::info {

/// Lines on the GPUs, NCCL, MPI, UCX and the network. What is missing has the cause. MPI must be
/// running.
std::string describe_machine();

}  // namespace venturi::info
