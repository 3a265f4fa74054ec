#include "pipeline/device/kernel.cuh"

namespace venturi::device {

Kernel moving_kernel(bool all_schemes) {
  return all_schemes ? resident<false, true> : resident<false, false>;
}

}  // namespace venturi::device
