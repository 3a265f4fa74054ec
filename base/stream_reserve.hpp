// Keeps our streams from changing when a program's calls wait.
//
// CUDA makes room for a context's streams in batches, and to add a batch it waits for all running
// kernels. Each stream of ours would bring that to an earlier call, where a kernel may be waiting
// for a peer that waits for this call. So a drop-in takes whole batches once, and each of its
// streams then replaces one of those.
#pragma once

#include "base/memory.hpp"

namespace venturi {

/// On the current context, once. It waits for the running kernels.
void reserve_streams();

/// A stream of the current context that does not synchronise with the default stream. It needs no
/// CUDA runtime.
CUstream_st* create_stream(int priority);

void destroy_stream(CUstream_st* stream) noexcept;

}  // namespace venturi
