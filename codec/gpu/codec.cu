#include <algorithm>

#include "base/cuda.hpp"
#include "codec/catalog.hpp"
#include "codec/gpu/codec.hpp"
#include "codec/gpu/kernels.cuh"

namespace venturi::codec::gpu {
namespace {

/// A job of no bytes has no tile whose team could check or write a header.
__global__ void run_empty_job(Arguments arguments, const __grid_constant__ OperandList operands) {
  for (u32 i = 0; i < operands.count; ++i) {
    const Operand operand = arguments.measured(operands.operand[i]);
    if (!operand.is_frame()) continue;
    const Fault fault = check_header(operand.data, operand.frame_bytes, 0);
    if (fault != Fault::none) *arguments.fault = fault;
  }
  if (arguments.work.frame == nullptr) return;
  as<FrameHeader>(arguments.work.frame) = make_header(0, sizeof(FrameHeader));
  *arguments.frame_bytes = sizeof(FrameHeader);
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

void enqueue_job(const Arguments& arguments, std::span<const Operand> sources,
                 std::span<const u64> factors, cudaStream_t stream) {
  const Work& work = arguments.work;
  if (sources.size() > max_operands) {
    throw Error(Status::invalid_usage, "a reduction on the GPU takes at most ", max_operands,
                " operands, not ", sources.size());
  }
  const bool all_schemes = work.verifies || needs_all_schemes(work.codec, work.type);
  const u64 tiles = tile_count(work.bytes);
  if (!work.reduces(sources.size()) && !work.verifies && tiles > 0) {
    const Operand& operand = sources.front();
    if (work.frame == nullptr) {
      return enqueue(decode_kernel(), tiles, team_threads, arguments, operand, stream);
    }
    if (work.output == nullptr && !operand.is_frame()) {
      return enqueue(encode_kernel(all_schemes), tiles, team_threads, arguments, operand, stream);
    }
  }
  OperandList operands{.count = static_cast<u32>(sources.size())};
  std::ranges::copy(sources, operands.operand);
  std::ranges::copy(factors, operands.factor);
  if (tiles == 0) return enqueue(run_empty_job, 1, 1, arguments, operands, stream);
  enqueue(reduce_kernel(work.type, all_schemes), tiles, team_threads, arguments, operands, stream);
}

}  // namespace

void enqueue_encoding(const Work& work, const u8* input, u64* frame_bytes, CUstream_st* stream) {
  // The header is written last, so until then its room holds the cursor.
  auto* const cursor = reinterpret_cast<u64*>(work.frame);
  VENTURI_CUDA(cudaMemsetAsync(cursor, 0, sizeof(*cursor), stream));
  const Operand operand{input};
  enqueue_job({work, cursor, frame_bytes, nullptr}, {&operand, 1}, {}, stream);
}

void enqueue_decoding(const Work& work, const u8* frame, u64 available, Fault* fault,
                      CUstream_st* stream) {
  VENTURI_CUDA(cudaMemsetAsync(fault, 0, sizeof(*fault), stream));
  const Operand operand{frame, available};
  enqueue_job({work, nullptr, nullptr, fault, true}, {&operand, 1}, {}, stream);
}

Launcher::Launcher(CUstream_st* stream)
    : stream_(stream), cursor_(MemorySpace::device, sizeof(u64)) {
  load_kernel(decode_kernel());
  load_kernel(run_empty_job);
  for (const bool all_schemes : {false, true}) {
    load_kernel(encode_kernel(all_schemes));
    for (size_t type = 0; type < operation_type_count; ++type) {
      load_kernel(reduce_kernel(static_cast<ElementType>(type), all_schemes));
    }
  }
  VENTURI_CUDA(cudaMemsetAsync(cursor_.data(), 0, cursor_.size(), stream));
}

void Launcher::launch(const Job& job, Outcome* outcome) {
  enqueue_job(
      {job.work, reinterpret_cast<u64*>(cursor_.data()), &outcome->frame_bytes, &outcome->fault},
      job.operands, job.factors, stream_);
}

}  // namespace venturi::codec::gpu
