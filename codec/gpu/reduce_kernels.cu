// The kernels that decode, reduce and encode in one pass.
#include "codec/gpu/accumulator.cuh"
#include "codec/gpu/kernels.cuh"
#include "codec/gpu/tuning.hpp"

namespace venturi::codec::gpu {
namespace {

template <bool AllSchemes, u32 MinWidening, u32 MaxWidening = MinWidening>
__global__ __launch_bounds__(
    team_threads,
    AllSchemes ? reduce_all_blocks_per_sm
               : reduce_blocks_per_sm) void reduce(Arguments arguments,
                                                   const __grid_constant__ OperandList operands) {
  __shared__ TeamScratch scratch;
  Team team(scratch, threadIdx.x, 0);
  Tile tile{};
  const Fault fault = reduce_tile<AllSchemes, Accumulator<MinWidening, MaxWidening>>(
      team, arguments.work, operands.count, operands.operand, operands.factor, blockIdx.x, tile);
  put_in_buffer(team, arguments, tile, fault);
  u8* const frame = arguments.work.frame;
  if (frame == nullptr) return;
  put_in_frame<AllSchemes>(
      team, arguments, tile,
      write_checksums<AllSchemes>(team, arguments.work, tile, blockIdx.x, &frame, 1));
}

}  // namespace

ReduceKernel reduce_kernel(ElementType type, bool all_schemes) {
  if (all_schemes) return reduce<true, 1, 4>;
  switch (widening_of(type)) {
    case 1: return reduce<false, 1>;
    case 2: return reduce<false, 2>;
    default: return reduce<false, 4>;
  }
}

}  // namespace venturi::codec::gpu
