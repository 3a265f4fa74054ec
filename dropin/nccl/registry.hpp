// The process's wrappers, by the program's handles, and what is done for all of them.
#pragma once

#include "dropin/nccl/wrapper.hpp"

namespace venturi::dropin {

/// Null for a handle that did not come through us.
std::shared_ptr<Wrapper> find_wrapper(ncclComm_t handle);

bool has_wrappers_besides(const Wrapper& wrapper);

/// It needs its handle.
void enlist(const std::shared_ptr<Wrapper>& wrapper);

/// Returns whether it was listed.
bool delist(const std::shared_ptr<Wrapper>& wrapper);

/// Starts the one thread that logs what the wrappers have to say, since most programs never ask.
void watch_wrappers();

/// Has an exit send the frames that are still in this process. Call it once UCX is loaded, so that
/// it comes before UCX's own end.
void drain_at_exit();

}  // namespace venturi::dropin
