#include <algorithm>

#include "base/cuda.hpp"
#include "codec/gpu/codec.hpp"
#include "codec/gpu/kernels.cuh"

namespace venturi::codec::gpu {
namespace {

/// A job of no bytes has no tile whose team could check or write a header.
__global__ void run_empty_job(Arguments arguments, const __grid_constant__ OperandList operands) {
  for (u32 i = 0; i < operands.count; ++i) {
    const Operand& operand = operands.operand[i];
    if (!operand.is_frame()) continue;
    const Fault fault = check_header(operand.data, operand.frame_bytes, 0);
    if (fault != Fault::none) arguments.outcome->fault = fault;
  }
  if (arguments.work.frame == nullptr) return;
  as<FrameHeader>(arguments.work.frame) = make_header(0, sizeof(FrameHeader));
  arguments.outcome->frame_bytes = sizeof(FrameHeader);
}

template <class Kernel>
void load_kernel(Kernel kernel) {
  cudaFuncAttributes attributes{};
  VENTURI_CUDA(cudaFuncGetAttributes(&attributes, kernel));
}

template <class Operands>
void enqueue(void (*kernel)(Arguments, Operands), u64 blocks, u32 threads, Arguments arguments,
             Operands operands, cudaStream_t stream) {
  void* pointers[] = {&arguments, &operands};
  check_cuda(cudaLaunchKernel(kernel, static_cast<u32>(blocks), threads, pointers, 0, stream),
             "launching a codec kernel");
}

}  // namespace

Launcher::Launcher(CUstream_st* stream)
    : stream_(stream), cursor_(MemorySpace::device, sizeof(u64)) {
  load_kernel(encode_kernel());
  load_kernel(decode_kernel());
  load_kernel(run_empty_job);
  for (size_t type = 0; type < element_type_names.size(); ++type) {
    load_kernel(reduce_kernel(static_cast<ElementType>(type)));
  }
  VENTURI_CUDA(cudaMemsetAsync(cursor_.data(), 0, cursor_.size(), stream));
}

void Launcher::launch(const Job& job, Outcome* outcome) {
  const Work& work = job.work;
  if (job.operands.size() > max_operands) {
    throw Error(Status::invalid_usage, "a reduction on the GPU takes at most ", max_operands,
                " operands, not ", job.operands.size());
  }
  const Arguments arguments{work, reinterpret_cast<u64*>(cursor_.data()), outcome};
  const u64 tiles = tile_count(work.bytes);
  if (job.operands.size() == 1 && tiles > 0) {
    const Operand& operand = job.operands.front();
    if (work.frame == nullptr) {
      return enqueue(decode_kernel(), tiles, team_threads, arguments, operand, stream_);
    }
    if (work.output == nullptr && !operand.is_frame()) {
      return enqueue(encode_kernel(), tiles, team_threads, arguments, operand, stream_);
    }
  }
  OperandList operands{.count = static_cast<u32>(job.operands.size())};
  std::ranges::copy(job.operands, operands.operand);
  if (tiles == 0) return enqueue(run_empty_job, 1, 1, arguments, operands, stream_);
  enqueue(reduce_kernel(work.type), tiles, team_threads, arguments, operands, stream_);
}

}  // namespace venturi::codec::gpu
