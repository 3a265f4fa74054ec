// What the codec's kernels share. Each runs one team a block, and one block a tile.
#pragma once

#include "base/kernels.hpp"
#include "codec/gpu/codec.hpp"
#include "codec/gpu/frame.cuh"

namespace venturi::codec::gpu {

struct Arguments {
  Work work;
  u64* cursor;
  u64* frame_bytes;
  Fault* fault;
  bool length_in_header = false;  ///< Then a single operand's length is only a bound.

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
using ReduceKernel = void (*)(Arguments, OperandList);

VENTURI_KERNELS_API SingleKernel encode_kernel(bool all_schemes);  ///< From a buffer to a frame.
VENTURI_KERNELS_API SingleKernel decode_kernel();  ///< From a buffer or a frame to a buffer.
VENTURI_KERNELS_API ReduceKernel empty_kernel();   ///< For no bytes, in one thread.
VENTURI_KERNELS_API ReduceKernel reduce_kernel(ElementType type, bool all_schemes);  ///< The rest.

__device__ __forceinline__ void put_in_buffer(const Team& team, const Arguments& arguments,
                                              const Tile& tile, Fault fault) {
  const Work& work = arguments.work;
  if (fault != Fault::none) {
    *arguments.fault = fault;
  } else if (work.output != nullptr) {
    store_tile(team, tile, work.output + u64{blockIdx.x} * tile_bytes,
               bytes_in_tile(work.bytes, blockIdx.x));
  }
}

/// Also for a tile with a fault, since the cursor returns to zero only after every tile.
template <bool AllSchemes>
__device__ __forceinline__ void put_in_frame(Team& team, const Arguments& arguments,
                                             const Tile& tile, u32 gap = 0) {
  const Work& work = arguments.work;
  LastChoice none;
  const EncodedTile encoded =
      encode_tile<AllSchemes>(team, none, work, tile, bytes_in_tile(work.bytes, blockIdx.x),
                              FrameCursor(arguments.cursor, work.bytes, gap));
  write_tile(team, encoded, work.frame, work.bytes, blockIdx.x);
  if (encoded.frame_bytes != 0) *arguments.frame_bytes = encoded.frame_bytes;
}

}  // namespace venturi::codec::gpu
