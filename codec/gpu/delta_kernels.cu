// The kernels for one buffer against a base that its frame names.
#include "codec/gpu/delta.cuh"
#include "codec/gpu/kernels.cuh"

namespace venturi::codec::gpu {
namespace {

/// The digest is summed where the header has it, so the header goes round it.
__device__ __forceinline__ void put_in_delta_frame(const Team& team, const Arguments& arguments,
                                                   const EncodedTile& encoded) {
  const Work& work = arguments.work;
  write_payload(team, encoded, work.frame, blockIdx.x);
  if (encoded.frame_bytes == 0) return;
  pad_index(work.frame, work.bytes);
  const FrameHeader header = against(make_header(work.bytes, encoded.frame_bytes), 0);
  auto& written = as<FrameHeader>(work.frame);
  written.magic = header.magic;
  written.version = header.version;
  written.flags = header.flags;
  written.raw_bytes = header.raw_bytes;
  written.frame_bytes = *arguments.frame_bytes = header.frame_bytes;
}

__global__ __launch_bounds__(team_threads, delta_blocks_per_sm) void encode_delta(
    const __grid_constant__ Arguments arguments, Operand buffer, DeltaRules rules) {
  __shared__ TileCopies copies;
  Team team = team_of_block();
  const Work& work = arguments.work;
  const u32 index = blockIdx.x;
  start_block(team, [&](u32 tile) {
    prefetch_buffer(buffer.data, work.bytes, tile);
    prefetch_buffer(work.base, work.bytes, tile);
  });
  const Tile tile = load_tile(team, buffer.data, work.bytes, index);
  const Tile base = load_tile(team, work.base, work.bytes, index);
  store_vectors(team, tile, copies.tile, tile_bytes);
  store_vectors(team, base, copies.base, tile_bytes);
  const u64 digest = team.sum(own_hash(team, base, index));
  if (team.thread == 0) add_to(&as<u64>(work.frame + base_digest_offset), digest);
  const TilePair pair{copies.tile, copies.base, bytes_in_tile(work.bytes, index)};
  put_in_delta_frame(
      team, arguments,
      encode_pair(team, work, rules, pair, FrameCursor(arguments.cursor, work.bytes)));
}

/// It is the first of a decoding's kernels, and so clears the fault.
__global__ __launch_bounds__(team_threads) void sum_digest(Arguments arguments, Operand /*frame*/) {
  Team team = team_of_block();
  const Work& work = arguments.work;
  await_earlier_kernel();
  u64 digest = 0;
  for (u32 index = blockIdx.x; index < tile_count(work.bytes); index += gridDim.x)
    digest += own_hash(team, load_tile(team, work.base, work.bytes, index), index);
  digest = team.sum(digest);
  if (team.thread != 0) return;
  add_to(arguments.digest, digest);
  if (blockIdx.x == 0) *arguments.fault = Fault::none;
}

__global__ __launch_bounds__(team_threads, decode_blocks_per_sm) void decode_delta(
    const __grid_constant__ Arguments arguments, Operand operand) {
  Team team = team_of_block();
  const Work& work = arguments.work;
  await_earlier_kernel();
  const Operand frame = arguments.measured(operand);
  const auto* data = static_cast<const u8*>(__builtin_assume_aligned(frame.data, frame_unit));
  Fault fault = check_header(data, frame.frame_bytes, work.bytes);
  const u8* const base =
      fault == Fault::needs_base ? work.base + u64{blockIdx.x} * tile_bytes : nullptr;
  if (base != nullptr)
    fault = base_digest_of(data) == *arguments.digest ? Fault::none : Fault::wrong_base;
  if (fault == Fault::none) fault = decode_onto(team, work, frame, base, nullptr, blockIdx.x);
  if (fault != Fault::none) *arguments.fault = fault;
}

__global__ __launch_bounds__(team_threads, delta_blocks_per_sm) void delta_step(
    const __grid_constant__ Arguments arguments, const __grid_constant__ OperandList operands) {
  __shared__ TileCopies copies;
  Team team = team_of_block();
  const Work& work = arguments.work;
  const TileOutcome outcome = run_delta_tile(
      team, copies,
      {work, operands.operand, operands.count, &work.frame, 1, arguments.cursor, frame_unit},
      blockIdx.x);
  if (outcome.fault != Fault::none) *arguments.fault = outcome.fault;
  if (outcome.frame_bytes != 0) *arguments.frame_bytes = outcome.frame_bytes;
}

__global__ __launch_bounds__(team_threads) void count_deltas(Operand frame, u64 raw_bytes,
                                                             u64* delta_bytes) {
  Team team = team_of_block();
  const u32 bytes = team.sum(delta_bytes_in(frame, raw_bytes, team.thread, team_threads));
  if (team.thread == 0) *delta_bytes = bytes;
}

}  // namespace

DeltaKernel encode_delta_kernel() { return encode_delta; }

SingleKernel digest_kernel() { return sum_digest; }

SingleKernel decode_delta_kernel() { return decode_delta; }

ReduceKernel delta_step_kernel() { return delta_step; }

CountKernel count_deltas_kernel() { return count_deltas; }

}  // namespace venturi::codec::gpu
