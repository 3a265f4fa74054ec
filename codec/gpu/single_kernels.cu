// The kernels for jobs with one operand, or with no bytes.
#include "codec/gpu/kernels.cuh"
#include "codec/gpu/tuning.hpp"

namespace venturi::codec::gpu {
namespace {

template <bool AllSchemes>
__global__ __launch_bounds__(team_threads,
                             AllSchemes ? encode_all_blocks_per_sm
                                        : encode_blocks_per_sm) void encode(Arguments arguments,
                                                                            Operand buffer) {
  __shared__ TeamScratch scratch;
  Team team(scratch, threadIdx.x, 0);
  put_in_frame<AllSchemes>(team, arguments,
                           load_tile(team, buffer.data + u64{blockIdx.x} * tile_bytes,
                                     bytes_in_tile(arguments.work.bytes, blockIdx.x)));
}

__global__ __launch_bounds__(team_threads, decode_blocks_per_sm) void decode(Arguments arguments,
                                                                             Operand operand) {
  __shared__ TeamScratch scratch;
  Team team(scratch, threadIdx.x, 0);
  Tile tile{};
  const Fault fault =
      read_tile<true>(team, arguments.measured(operand), arguments.work.bytes, blockIdx.x, tile);
  put_in_buffer(team, arguments, tile, fault);
}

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

}  // namespace

SingleKernel encode_kernel(bool all_schemes) { return all_schemes ? encode<true> : encode<false>; }

SingleKernel decode_kernel() { return decode; }

ReduceKernel empty_kernel() { return run_empty_job; }

}  // namespace venturi::codec::gpu
