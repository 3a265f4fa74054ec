// Without CUDA no communicator has a GPU, so nothing calls these.
#include "pipeline/engine/resident/executor.hpp"

namespace venturi::engine {

void ResidentExecutorDelete::operator()(ResidentExecutor* /*executor*/) const noexcept {}

void load_kernels() {}

void store_by_kernel(u64* /*word*/, u64 /*value*/) { throw_no_cuda(); }

u64 load_from_device(const u64* /*word*/) { throw_no_cuda(); }

ResidentExecutorPointer make_resident_executor(Connections& /*connections*/, SmLimits /*limits*/) {
  throw_no_cuda();
}

bool is_idle(const ResidentExecutor& /*executor*/) { return true; }

u64 clock_offset(const ResidentExecutor& /*executor*/) { throw_no_cuda(); }

void launch_resident(ResidentExecutor& /*executor*/, const Batch& /*batch*/, Launch& /*launch*/) {
  throw_no_cuda();
}

void join_resident(ResidentExecutor& /*executor*/, const Launch& /*launch*/) { throw_no_cuda(); }

bool enter_eagerly(ResidentExecutor& /*executor*/, CUstream_st* /*stream*/) { throw_no_cuda(); }

void leave_eagerly(ResidentExecutor& /*executor*/, CUstream_st* /*stream*/) { throw_no_cuda(); }

}  // namespace venturi::engine
