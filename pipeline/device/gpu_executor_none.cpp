// Without CUDA no communicator has a GPU, so nothing calls these.
#include "pipeline/device/gpu_executor.hpp"

namespace venturi::device {

void GpuExecutorDelete::operator()(GpuExecutor* /*executor*/) const noexcept {}

void load_kernels() {}

GpuExecutorPointer make_gpu_executor(Fabric& /*fabric*/, SmLimits /*limits*/) { throw_no_cuda(); }

bool is_idle(const GpuExecutor& /*executor*/) { return true; }

u64 clock_offset(const GpuExecutor& /*executor*/) { throw_no_cuda(); }

std::function<void()> launch_resident(std::span<const Submission> /*submissions*/, bool /*alone*/) {
  throw_no_cuda();
}

}  // namespace venturi::device
