// A program can depend on how far NCCL lets a send, or the first rank of a broadcast or a reduce,
// run ahead of its peer. So a drop-in holds at least as much, or leaves those calls to NCCL.
#pragma once

#include <set>

#include "comm/routing/routing.hpp"
#include "pipeline/transport/transport.hpp"

namespace venturi {

/// What the ucx link takes beyond its rings.
BacklogLimits backlog_limits(Profiles profiles);

/// The rings of `p2p` and `shm` are all that those links hold. This is where they hold too little.
/// The ranks concerned work it out alike.
struct Shortfall {
  std::set<int> peers;  ///< With whom NCCL must run all sends and receives.
  u64 chain_bytes = 0;  ///< NCCL must run broadcasts and reduces up to this size.

  [[nodiscard]] bool concerns(OperationKind kind, u64 bytes, int peer) const;
};

Shortfall shortfall_of(const Routing& routing, Profiles profiles, const Geometry& geometry);

}  // namespace venturi
