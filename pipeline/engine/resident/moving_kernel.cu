#include "pipeline/engine/resident/kernel.cuh"

namespace venturi::engine {

Kernel moving_kernel(bool all_schemes) {
  return all_schemes ? resident<false, true> : resident<false, false>;
}

}  // namespace venturi::engine
