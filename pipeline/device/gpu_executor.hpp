// The device executor: a call launches one resident kernel and returns. This header needs no CUDA.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "pipeline/device/fabric.hpp"

namespace venturi::device {

/// The SMs that a kernel may take. One that reduces, or has all the schemes, is heavy: it has fewer
/// teams on each SM, and those schemes shrink data so far that they, not the link, set the pace.
struct SmLimits {
  size_t light = 0;
  size_t heavy = 0;
};

class GpuExecutor;

struct GpuExecutorDelete {
  void operator()(GpuExecutor* executor) const noexcept;
};

/// It borrows its fabric, and must be idle when it is destroyed.
using GpuExecutorPointer = std::unique_ptr<GpuExecutor, GpuExecutorDelete>;

/// On the current device, as making an executor does. The first load waits for all running kernels.
void load_kernels();

/// On the current device.
GpuExecutorPointer make_gpu_executor(Fabric& fabric, SmLimits limits);

/// Whether all its kernels are over, or can never run because the device has failed.
bool is_idle(const GpuExecutor& executor);

/// What to add to its GPU's clock to get the host's, modulo 2^64. It must be idle.
u64 clock_offset(const GpuExecutor& executor);

struct Submission {
  GpuExecutor* executor;
  const Batch* batch;
};

/// Launches one kernel for batches whose communicators are all on the current device. It starts
/// after the earlier work of their streams, and after each communicator's earlier kernels.
///
/// The streams wait for it only once the returned function has been called. Unless `alone`, the
/// kernel has a stream of its own, so that what the caller launches in between runs beside it.
std::function<void()> launch_resident(std::span<const Submission> submissions, bool alone);

}  // namespace venturi::device
