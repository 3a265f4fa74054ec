// The settings of a program's NCCL that a communicator beside it follows.
#pragma once

#include <optional>
#include <string>

#include "base/device.hpp"

namespace venturi {

/// It can be copied as bytes. As it is made, it forbids nothing and promises nothing.
struct NcclSettings {
  std::optional<GpuDistance> peer_access_within = GpuDistance::no_access;  ///< Empty for none.
  bool has_shared_memory = true;
  bool names_network = false;  ///< One that the ucx link would not take.
  size_t max_blocks = 0;       ///< 0 for no limit.

  // NCCL runs ahead of a late peer by eight *steps* on each *channel*. These are upper bounds.
  size_t send_channels = 0;
  size_t collective_channels = 0;
  size_t send_step_bytes = 0;
  size_t collective_step_bytes = 0;
  size_t socket_bytes = 0;  ///< What a channel's sockets hold, at both ends.

  void limit_blocks(size_t most) {
    if (most != 0 && (max_blocks == 0 || most < max_blocks)) max_blocks = most;
  }
};

inline constexpr size_t nccl_steps = 8;

/// Throws, naming it, for a variable that only NCCL itself can honour.
NcclSettings read_nccl_settings();

}  // namespace venturi
