// Without CUDA no communicator has a GPU, so nothing calls these.
#include "pipeline/device/gpu_executor.hpp"

namespace venturi::device {

void GpuExecutorDelete::operator()(GpuExecutor* /*executor*/) const noexcept {}

void load_kernels() {}

void store_by_kernel(u64* /*word*/, u64 /*value*/) { throw_no_cuda(); }

u64 load_from_device(const u64* /*word*/) { throw_no_cuda(); }

GpuExecutorPointer make_gpu_executor(Fabric& /*fabric*/, SmLimits /*limits*/) { throw_no_cuda(); }

bool is_idle(const GpuExecutor& /*executor*/) { return true; }

u64 clock_offset(const GpuExecutor& /*executor*/) { throw_no_cuda(); }

void launch_resident(GpuExecutor& /*executor*/, const Batch& /*batch*/, Launch& /*launch*/) {
  throw_no_cuda();
}

void join_resident(GpuExecutor& /*executor*/, const Launch& /*launch*/) { throw_no_cuda(); }

bool enter_eagerly(GpuExecutor& /*executor*/, CUstream_st* /*stream*/) { throw_no_cuda(); }

void leave_eagerly(GpuExecutor& /*executor*/, CUstream_st* /*stream*/) { throw_no_cuda(); }

}  // namespace venturi::device
