// The kernel that decodes, reduces and encodes in one pass.
#include "codec/gpu/accumulator.cuh"
#include "codec/gpu/kernels.cuh"
#include "codec/gpu/tuning.hpp"

namespace venturi::codec::gpu {
namespace {

__global__ __launch_bounds__(team_threads, encode_blocks_per_sm) void reduce(
    const __grid_constant__ Arguments arguments, const __grid_constant__ OperandList operands) {
  Team team = team_of_block();
  Tile tile;
  const Fault fault = reduce_tile<true>(team, arguments.work, operands.count, operands.operand,
                                        operands.factor, blockIdx.x, tile);
  put_in_buffer(team, arguments, tile, fault);
  u8* const frame = arguments.work.frame;
  if (frame == nullptr) return;
  // Also for a tile with a fault, since the cursor returns to zero only after every tile.
  const Work& work = arguments.work;
  const u32 gap = write_checksums<true>(team, work, tile, blockIdx.x, &frame, 1);
  LastChoice none;
  put_in_frame(team, arguments,
               encode_tile<true>(team, none, work, tile, bytes_in_tile(work.bytes, blockIdx.x),
                                 FrameCursor(arguments.cursor, work.bytes, gap)),
               blockIdx.x);
}

}  // namespace

ReduceKernel reduce_kernel() { return reduce; }

}  // namespace venturi::codec::gpu
