#include <algorithm>

#include "base/cuda.hpp"
#include "codec/catalog.hpp"
#include "codec/gpu/codec.hpp"
#include "codec/gpu/kernels.cuh"

namespace venturi::codec::gpu {
namespace {

void enqueue_job(const Arguments& arguments, std::span<const Operand> sources,
                 std::span<const u64> factors, cudaStream_t stream) {
  const Work& work = arguments.work;
  if (sources.size() > max_operands) {
    throw Error(Status::invalid_usage, "a reduction on the GPU takes at most ", max_operands,
                " operands, not ", sources.size());
  }
  const bool all_schemes = work.verifies || needs_all_schemes(work.codec, work.type);
  const u64 tiles = tile_count(work.bytes);
  const Grid grid{static_cast<u32>(tiles), team_threads};
  if (!work.reduces(sources.size()) && !work.verifies && tiles > 0) {
    const Operand& operand = sources.front();
    if (work.frame == nullptr) {
      return enqueue(decode_kernel(), grid, stream, arguments, operand);
    }
    if (work.output == nullptr && !operand.is_frame()) {
      return enqueue(encode_kernel(all_schemes), grid, stream, arguments, operand);
    }
  }
  OperandList operands{.count = static_cast<u32>(sources.size())};
  std::ranges::copy(sources, operands.operand);
  std::ranges::copy(factors, operands.factor);
  if (tiles == 0) return enqueue(empty_kernel(), {}, stream, arguments, operands);
  enqueue(reduce_kernel(work.type, all_schemes), grid, stream, arguments, operands);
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
  preload(decode_kernel());
  preload(empty_kernel());
  for (const bool all_schemes : {false, true}) {
    preload(encode_kernel(all_schemes));
    for (size_t type = 0; type < operation_type_count; ++type) {
      preload(reduce_kernel(static_cast<ElementType>(type), all_schemes));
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
