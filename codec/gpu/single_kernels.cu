// The kernels for jobs with one operand, or with no bytes.
#include "codec/gpu/kernels.cuh"
#include "codec/gpu/tuning.hpp"

namespace venturi::codec::gpu {
namespace {

__device__ __forceinline__ void encode_any(Team& team, const Arguments& arguments, const u8* buffer,
                                           u32 index, LastChoice last_choice) {
  const Work& work = arguments.work;
  put_in_frame(team, arguments,
               encode_tile<true>(
                   team, last_choice, work, load_tile(team, buffer, work.bytes, index),
                   bytes_in_tile(work.bytes, index), FrameCursor(arguments.cursor, work.bytes)),
               index);
}

/// So that it takes no registers from the float scheme.
__device__ __noinline__ void encode_apart(TeamHandle handle, const Arguments& arguments,
                                          const u8* buffer, u32 index, LastChoice last_choice) {
  Team team = handle.team(0);
  encode_any(team, arguments, buffer, index, last_choice);
}

__global__ __launch_bounds__(team_threads,
                             encode_blocks_per_sm) void encode_searching(Arguments arguments,
                                                                         Operand buffer) {
  Team team = team_of_block();
  const u32 stride = arguments.has_leaders ? tiles_per_leader : 1;
  start_block(
      team, [&](u32 block) { prefetch_buffer(buffer.data, arguments.work.bytes, block * stride); });
  encode_any(team, arguments, buffer.data, blockIdx.x * stride, {});
}

__device__ __forceinline__ TileEntry entry_of(const Work& work, u32 index) {
  return same_bits<TileEntry>(as<u64>(work.frame + entry_offset(index)));
}

/// A raw tile cannot show that the next are different, so it leads only those up to another.
__device__ __forceinline__ LastChoice lead_for(const Work& work, u32 leader) {
  const TileEntry entry = entry_of(work, leader);
  const bool leads = entry.scheme != Scheme::raw ||
                     (leader + tiles_per_leader < gridDim.x &&
                      entry_of(work, leader + tiles_per_leader).scheme == Scheme::raw);
  return leads && LastChoice::is_worth_following(work, entry) ? LastChoice::like(work, entry)
                                                              : LastChoice{};
}

__global__ __launch_bounds__(team_threads, encode_blocks_per_sm) void encode_floats(
    const __grid_constant__ Arguments arguments, Operand buffer) {
  Team team = team_of_block();
  const Work& work = arguments.work;
  const u32 index = blockIdx.x;
  start_block(team, [&](u32 tile) { prefetch_buffer(buffer.data, work.bytes, tile); });
  LastChoice last_choice;
  Search search{only(Scheme::floats), work.type};
  if (arguments.has_leaders) {
    if (index % tiles_per_leader == 0) return;
    last_choice = lead_for(work, index - index % tiles_per_leader);
    search = last_choice.narrowed();
  }
  if (search.candidates == only(Scheme::floats) && bytes_in_tile(work.bytes, index) == tile_bytes) {
    Tile tile = load_tile(team, buffer.data, work.bytes, index);
    FloatDraft draft = draft_float_tile(team, search.type, tile, tile_bytes);
    const bool shrinks = draft.payload_bytes < tile_bytes;
    if (!shrinks) draft.payload_bytes = tile_bytes;
    if (last_choice.accepts(draft.payload_bytes)) {
      tile = shrinks ? Tile{} : load_tile(team, buffer.data, work.bytes, index);
      return put_in_frame(team, arguments,
                          place_tile(team, shrinks ? Scheme::floats : Scheme::raw, search.type,
                                     draft, tile, FrameCursor(arguments.cursor, work.bytes)),
                          index);
    }
    last_choice = {};
    team.sync();
  }
  encode_apart(TeamHandle(team), arguments, buffer.data, index, last_choice);
}

__global__ __launch_bounds__(team_threads, decode_blocks_per_sm) void decode(Arguments arguments,
                                                                             Operand operand) {
  Team team = team_of_block();
  const Work& work = arguments.work;
  if (arguments.length_in_header) await_earlier_kernel();
  const Operand frame = arguments.measured(operand);
  start_block(team, [&](u32 tile) { prefetch_payload(frame, work.bytes, tile); });
  Tile tile;
  const Fault fault = decode_tile<true>(team, frame, work.bytes, blockIdx.x, tile);
  put_in_buffer(team, arguments, tile, fault);
}

__global__ void copy(Arguments arguments, Operand buffer) {
  const Team team = team_of_block();
  await_earlier_kernel();
  put_in_buffer(team, arguments, load_tile(team, buffer.data, arguments.work.bytes, blockIdx.x),
                Fault::none);
}

/// It follows a program's kernels. Those may wait for others, so no job may take the SMs meanwhile.
__global__ void clear_words(u32* words, u32 count) {
  await_earlier_kernel(false);
  for (u32 i = 0; i < count; ++i) words[i] = 0;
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

SingleKernel searching_kernel() { return encode_searching; }

SingleKernel floats_kernel() { return encode_floats; }

SingleKernel decode_kernel() { return decode; }

SingleKernel copy_kernel() { return copy; }

ClearKernel clear_kernel() { return clear_words; }

ReduceKernel empty_kernel() { return run_empty_job; }

}  // namespace venturi::codec::gpu
