// The bootstrap behind a unique id: a thread of the process that made the id relays each gather.
#pragma once

#include <memory>

#include "pipeline/transport/bootstrap.hpp"
#include "pipeline/transport/net/socket.hpp"

namespace venturi {

struct UniqueId {
  u64 magic;
  Invitation invitation;
};

/// Starts the relay. It stops listening once all ranks have joined, and ends when they leave.
UniqueId open_rendezvous();

std::unique_ptr<Bootstrap> join_rendezvous(const UniqueId& id, int rank, int ranks,
                                           double timeout_seconds);

}  // namespace venturi
