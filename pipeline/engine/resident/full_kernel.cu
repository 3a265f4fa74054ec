#include "pipeline/engine/resident/kernel.cuh"

namespace venturi::engine {

Kernel full_kernel() { return resident<Repertoire::schemes>; }

}  // namespace venturi::engine
