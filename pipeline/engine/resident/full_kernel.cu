#include "pipeline/engine/resident/kernel.cuh"

namespace venturi::engine {

Kernel full_kernel() { return resident<true>; }

}  // namespace venturi::engine
