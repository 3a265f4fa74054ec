// The process's companions, by the program's handles, and what is done for all of them.
#pragma once

#include "comm/dropin/nccl/companion.hpp"

namespace venturi::dropin {

/// Null for a handle that did not come through us.
std::shared_ptr<Companion> find_companion(ncclComm_t handle);

bool has_companions_besides(const Companion& companion);

/// It needs its handle.
void enlist(const std::shared_ptr<Companion>& companion);

/// Returns whether it was listed.
bool delist(const std::shared_ptr<Companion>& companion);

/// Starts the one thread that logs what the companions have to say, since most programs never ask.
void watch_companions();

/// Has an exit send the frames that are still in this process. Call it once UCX is loaded, so that
/// it comes before UCX's own end.
void drain_at_exit();

}  // namespace venturi::dropin
