// Checksums of tiles in registers. Only the kernels that have all the schemes can verify.
#pragma once

#include "codec/checksum.hpp"
#include "codec/gpu/frame_writer.cuh"

namespace venturi::codec::gpu {

/// Not inlined, so that it takes no registers from a job that does not verify.
inline __device__ __noinline__ u32 checksum_of_share(Tile tile, u32 thread, u32 bytes, u32 index) {
  u32 sum = 0;
#pragma unroll
  for (u32 word = 0; word < 2 * vectors_per_thread; ++word) {
    const u32 offset = (word / 2 * team_threads + thread) * vector_bytes + word % 2 * sizeof(u64);
    if (offset < bytes)
      sum += checksum_of_word(tile.row[word / 2].element<u64>(word % 2), index, offset);
  }
  return sum;
}

__device__ __forceinline__ u32 checksum_of(Team& team, const Tile& tile, u64 raw_bytes, u32 index) {
  return team.sum(checksum_of_share(tile, team.thread, bytes_in_tile(raw_bytes, index), index));
}

/// Reads tile `index` of one of a job's operands.
template <bool AllSchemes>
__device__ __forceinline__ Fault read_operand(Team& team, const Work& work, const Operand& operand,
                                              u32 index, Tile& tile) {
  const Fault fault = read_tile<AllSchemes>(team, operand, work.bytes, index, tile);
  if (!AllSchemes || !work.verifies || !operand.is_frame()) return fault;
  const u32 checksum = checksum_of(team, tile, work.bytes, index);
  return fault != Fault::none
             ? fault
             : check_checksum(operand.data, operand.frame_bytes, work.bytes, index, checksum);
}

/// If the job verifies, writes a tile's checksum to each of `count` frames. Returns the room that
/// their tables take.
template <bool AllSchemes>
__device__ __forceinline__ u32 write_checksums(Team& team, const Work& work, const Tile& tile,
                                               u32 index, u8* const* frames, u32 count) {
  if (!AllSchemes || !work.verifies) return 0;
  const u32 checksum = checksum_of(team, tile, work.bytes, index);
  if (team.thread < count)
    as<u32>(frames[team.thread] + checksum_offset(work.bytes, index)) = checksum;
  return static_cast<u32>(checksum_table_bytes(work.bytes));
}

/// Goes with forward_tile().
__device__ __forceinline__ void forward_checksum(const Team& team, const Operand& frame,
                                                 u64 raw_bytes, u32 index, u8* const* copies,
                                                 u32 count) {
  const u64 offset = checksum_offset(raw_bytes, index);
  if (team.thread >= count || offset + sizeof(u32) > frame.frame_bytes) return;
  as<u32>(copies[team.thread] + offset) = as<u32>(frame.data + offset);
}

}  // namespace venturi::codec::gpu
