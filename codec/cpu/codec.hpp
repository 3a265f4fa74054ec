// The CPU codec.
#pragma once

#include "codec/job.hpp"

namespace venturi::codec::cpu {

/// Runs a job on host memory and returns the size of the frame that it wrote, or 0 if it has none.
/// A corrupt operand throws, and leaves the outputs partly written.
size_t run(const Job& job);

}  // namespace venturi::codec::cpu
