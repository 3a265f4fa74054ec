#pragma once

#include "base/memory.hpp"

namespace venturi::differential {

/// Copies by a kernel. The queues of the copy engines are shared, and would tie streams together.
void copy_on_stream(u8* to, const u8* from, size_t bytes, CUstream_st* stream);

}  // namespace venturi::differential
