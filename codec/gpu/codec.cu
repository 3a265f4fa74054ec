#include <algorithm>

#include "base/cuda.hpp"
#include "base/device.hpp"
#include "codec/catalog.hpp"
#include "codec/gpu/codec.hpp"
#include "codec/gpu/kernels.cuh"
#include "codec/gpu/tuning.hpp"

namespace venturi::codec::gpu {
namespace {

void enqueue_passes(Arguments arguments, Grid grid, const Operand& buffer, cudaStream_t stream) {
  const Work& work = arguments.work;
  const SchemeSet candidates = gpu_candidates(work);
  if (is_float(work.type) && candidates == only(Scheme::floats)) {
    return enqueue(floats_kernel(), grid, stream, arguments, buffer);
  }
  // Tensors of f64 are rare, and its other data would only lose by a second pass.
  arguments.has_leaders = work.codec == Codec::automatic &&
                          (candidates & only(Scheme::floats)) != 0 &&
                          work.type != ElementType::f64 && grid.blocks >= least_tiles_for_leaders;
  Grid searched = grid;
  if (arguments.has_leaders) searched.blocks = ceil_div(grid.blocks, tiles_per_leader);
  enqueue(searching_kernel(), searched, stream, arguments, buffer);
  if (arguments.has_leaders) enqueue(floats_kernel(), grid, stream, arguments, buffer);
}

/// `overlaps` is whether the kernels for single operands may start early.
void enqueue_job(const Arguments& arguments, bool overlaps, std::span<const Operand> sources,
                 std::span<const u64> factors, cudaStream_t stream) {
  const Work& work = arguments.work;
  if (sources.size() > max_operands) {
    throw Error(Status::invalid_usage, "a reduction on the GPU takes at most ", max_operands,
                " operands, not ", sources.size());
  }
  const u64 tiles = tile_count(work.bytes);
  const Grid grid{static_cast<u32>(tiles), team_threads};
  const bool uses_base = work.base_use != BaseUse::none;
  Grid single = grid;
  single.overlaps = overlaps;
  if (work.base_use == BaseUse::named && tiles > 0) {
    return enqueue(encode_delta_kernel(), single, stream, arguments, sources.front(),
                   DeltaRules::of(work.type, gpu_candidates(work)));
  }
  if (!uses_base && !work.reduces(sources.size()) && !work.verifies && tiles > 0) {
    const Operand& operand = sources.front();
    if (work.frame == nullptr) {
      return enqueue(operand.is_frame() ? decode_kernel() : copy_kernel(), single, stream,
                     arguments, operand);
    }
    if (work.output == nullptr && !operand.is_frame()) {
      return enqueue_passes(arguments, single, operand, stream);
    }
  }
  OperandList operands{.count = static_cast<u32>(sources.size())};
  std::ranges::copy(sources, operands.operand);
  std::ranges::copy(factors, operands.factor);
  if (tiles == 0) return enqueue(empty_kernel(), {}, stream, arguments, operands);
  enqueue(uses_base ? delta_step_kernel() : reduce_kernel(), grid, stream, arguments, operands);
}

/// Zeroes a T for the job that follows, and returns whether that may start early. Unlike a memset,
/// a kernel lets it.
template <class T>
bool enqueue_clearing(T* value, cudaStream_t stream) {
  const bool overlaps = preload(clear_kernel()) && capture_id(stream) == 0;
  enqueue(clear_kernel(), {.overlaps = overlaps}, stream, reinterpret_cast<u32*>(value),
          u32{sizeof(T) / sizeof(u32)});
  return overlaps;
}

}  // namespace

void enqueue_encoding(const Work& work, const u8* input, u64* frame_bytes, CUstream_st* stream) {
  // The header is written last, so until then its room holds the cursor, and any digest is summed.
  const bool overlaps = enqueue_clearing(reinterpret_cast<FrameHeader*>(work.frame), stream);
  const Operand operand{input};
  enqueue_job({work, reinterpret_cast<u64*>(work.frame), frame_bytes, nullptr}, overlaps,
              {&operand, 1}, {}, stream);
}

void enqueue_decoding(const Work& work, const u8* frame, u64 available, Fault* fault,
                      CUstream_st* stream) {
  const Operand operand{frame, available};
  enqueue_job({work, nullptr, nullptr, fault, true}, enqueue_clearing(fault, stream), {&operand, 1},
              {}, stream);
}

void enqueue_delta_decoding(const Work& work, const Operand& frame, u64* scratch, Fault* fault,
                            CUstream_st* stream) {
  if (work.bytes == 0) return enqueue_decoding(work, frame.data, frame.frame_bytes, fault, stream);
  const Arguments arguments{
      .work = work, .fault = fault, .length_in_header = true, .digest = scratch};
  const auto tiles = static_cast<u32>(tile_count(work.bytes));
  Grid grid{ceil_div(tiles, tiles_per_digest_block), team_threads};
  grid.overlaps = enqueue_clearing(scratch, stream);
  enqueue(digest_kernel(), grid, stream, arguments, frame);
  grid.blocks = tiles;
  enqueue(decode_delta_kernel(), grid, stream, arguments, frame);
}

Launcher::Launcher(CUstream_st* stream)
    : stream_(stream),
      words_(MemorySpace::device, 2 * sizeof(u64)),
      overlaps_(preload(clear_kernel())) {
  for (const SingleKernel kernel :
       {searching_kernel(), floats_kernel(), decode_kernel(), copy_kernel()}) {
    preload(kernel);
  }
  preload(empty_kernel());
  preload(reduce_kernel());
  preload(delta_step_kernel());
  preload(count_deltas_kernel());
  VENTURI_CUDA(cudaMemsetAsync(words_.data(), 0, words_.size(), stream));
}

void Launcher::launch(const Job& job, Outcome* outcome) {
  const Work& work = job.work;
  auto* const words = reinterpret_cast<u64*>(words_.data());
  if (work.base_use == BaseUse::named) {
    const Operand& operand = job.operands.front();
    return operand.is_frame()
               ? enqueue_delta_decoding(work, operand, &words[1], &outcome->fault, stream_)
               : enqueue_encoding(work, operand.data, &outcome->frame_bytes, stream_);
  }
  enqueue_job({work, &words[0], &outcome->frame_bytes, &outcome->fault}, overlaps_, job.operands,
              job.factors, stream_);
  if (!job.counts_deltas) return;
  count_deltas(work.frame != nullptr ? Operand{work.frame} : job.operands.front(), work.bytes,
               outcome);
}

void Launcher::count_deltas(const Operand& frame, u64 raw_bytes, Outcome* outcome) {
  enqueue(count_deltas_kernel(), {1, team_threads}, stream_, frame, raw_bytes,
          &outcome->delta_bytes);
}

}  // namespace venturi::codec::gpu
