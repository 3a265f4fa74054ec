// Samples the calls that are forwarded under `venturi run --observe`.
#pragma once

#include "dropin/forecast.hpp"
#include "dropin/mpi/buffers.hpp"

namespace venturi::dropin {

/// For a call that has just returned, and left what crossed in `buffer`.
void observe_call(OperationKind kind, const MpiBuffer& buffer, u64 bytes, u64 begin_ns);

}  // namespace venturi::dropin
