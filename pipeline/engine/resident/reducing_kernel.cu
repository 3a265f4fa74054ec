#include "pipeline/engine/resident/kernel.cuh"

namespace venturi::engine {

Kernel reducing_kernel(bool all_schemes) {
  return all_schemes ? resident<true, true> : resident<true, false>;
}

}  // namespace venturi::engine
