// A file of its own, so that the two variants compile side by side.
#include "pipeline/device/kernel.cuh"

namespace venturi::device {

Kernel reducing_kernel() { return resident<true>; }

}  // namespace venturi::device
