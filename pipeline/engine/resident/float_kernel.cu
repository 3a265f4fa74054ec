#include "pipeline/engine/resident/kernel.cuh"

namespace venturi::engine {

Kernel float_kernel() { return resident<Repertoire::floats>; }

}  // namespace venturi::engine
