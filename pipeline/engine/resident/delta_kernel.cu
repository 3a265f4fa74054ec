#include "pipeline/engine/resident/kernel.cuh"

namespace venturi::engine {

Kernel delta_kernel() { return resident<Repertoire::deltas>; }

}  // namespace venturi::engine
