// What the codec's kernels share. Each runs one team a block.
#pragma once

#include "base/kernels.hpp"
#include "codec/delta/rules.hpp"
#include "codec/gpu/codec.hpp"
#include "codec/gpu/frame_writer.cuh"
#include "codec/gpu/tuning.hpp"

namespace venturi::codec::gpu {

struct Arguments {
  Work work;
  u64* cursor;
  u64* frame_bytes;
  Fault* fault;
  bool length_in_header = false;  ///< Then a single operand's length is only a bound.
  /// A search for a tile's scheme takes several times as long as the float scheme. So a long buffer
  /// takes two passes: only a few *leaders* are searched, and the tiles after each then follow it.
  bool has_leaders = false;
  u64* digest = nullptr;  ///< Where that of the base which a decoder is given is summed.

  __device__ Operand measured(Operand operand) const {
    if (length_in_header && operand.frame_bytes >= sizeof(FrameHeader)) {
      operand.frame_bytes = frame_length(as<FrameHeader>(operand.data), operand.frame_bytes);
    }
    return operand;
  }
};

struct OperandList {
  u32 count;
  Operand operand[max_operands];
  u64 factor[max_operands];
};

using SingleKernel = void (*)(Arguments, Operand);
using DeltaKernel = void (*)(Arguments, Operand, DeltaRules);
using CountKernel = void (*)(Operand, u64 raw_bytes, u64* result);
using ClearKernel = void (*)(u32*, u32);
using ReduceKernel = void (*)(Arguments, OperandList);

// From a buffer to a frame: with a search for each tile or leader, and where floats are likely.
VENTURI_KERNELS_API SingleKernel searching_kernel();
VENTURI_KERNELS_API SingleKernel floats_kernel();

VENTURI_KERNELS_API SingleKernel decode_kernel();  ///< From a frame to a buffer.
VENTURI_KERNELS_API SingleKernel copy_kernel();
VENTURI_KERNELS_API ClearKernel clear_kernel();    ///< Zeroes a few words, in one thread.
VENTURI_KERNELS_API ReduceKernel empty_kernel();   ///< For no bytes, in one thread.
VENTURI_KERNELS_API ReduceKernel reduce_kernel();  ///< The rest.

VENTURI_KERNELS_API DeltaKernel encode_delta_kernel();
VENTURI_KERNELS_API SingleKernel digest_kernel();  ///< Before the next, with any number of blocks.
VENTURI_KERNELS_API SingleKernel decode_delta_kernel();
VENTURI_KERNELS_API ReduceKernel delta_step_kernel();   ///< For a job that has a BaseUse.
VENTURI_KERNELS_API CountKernel count_deltas_kernel();  ///< In one block.

/// A team's first and last warps have the most to do, and a block's warps go to the SM's four
/// schedulers in turn. So each block starts at another of its warps.
__device__ __forceinline__ Team team_of_block() {
  __shared__ TeamScratch scratch;
  // Without the shuffle, the compiler would work out the address anew all the time.
  const u32 address = __shfl_sync(all_lanes, shared_address(&scratch), 0);
  __builtin_assume(address % alignof(TeamScratch) == 0);
  return {shared_at<TeamScratch>(address), (threadIdx.x + blockIdx.x * warp_threads) % team_threads,
          0};
}

/// From sm_90 on, these kernels can start while the one before them in the stream still runs. This
/// waits for that one, and lets the next start: at once, or else after the wait.
__device__ __forceinline__ void await_earlier_kernel(
    [[maybe_unused]] bool admits_next_at_once = true) {
#if __CUDA_ARCH__ >= 900
  if (admits_next_at_once) cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
  if (!admits_next_at_once) cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/// Calls `prefetch(tile)` in one thread, and waits for the kernel before.
template <class Prefetch>
__device__ __forceinline__ void start_block(const Team& team, Prefetch prefetch) {
  if (team.thread == 0) {
    if (blockIdx.x < prefetch_distance) prefetch(blockIdx.x);
    prefetch(blockIdx.x + prefetch_distance);
  }
  await_earlier_kernel();
}

__device__ __forceinline__ void put_in_buffer(const Team& team, const Arguments& arguments,
                                              const Tile& tile, Fault fault) {
  const Work& work = arguments.work;
  if (fault != Fault::none) {
    *arguments.fault = fault;
  } else if (work.output != nullptr) {
    store_tile(team, tile, work.output, work.bytes, blockIdx.x);
  }
}

__device__ __forceinline__ void put_in_frame(const Team& team, const Arguments& arguments,
                                             const EncodedTile& encoded, u32 index) {
  write_tile(team, encoded, arguments.work.frame, arguments.work.bytes, index);
  if (encoded.frame_bytes != 0) *arguments.frame_bytes = encoded.frame_bytes;
}

}  // namespace venturi::codec::gpu
