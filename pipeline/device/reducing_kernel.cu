#include "pipeline/device/kernel.cuh"

namespace venturi::device {

Kernel reducing_kernel(bool all_schemes) {
  return all_schemes ? resident<true, true> : resident<true, false>;
}

}  // namespace venturi::device
