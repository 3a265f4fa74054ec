// Checksums of tiles in host memory.
#pragma once

#include "codec/checksum.hpp"
#include "codec/job.hpp"

namespace venturi::codec::cpu {

inline u32 checksum_of(const u8* tile, u32 bytes, u64 index) {
  u32 sum = 0;
  u32 offset = 0;
  for (; offset + sizeof(u64) <= bytes; offset += sizeof(u64))
    sum += checksum_of_word(load<u64>(tile + offset), index, offset);
  if (offset == bytes) return sum;
  u64 last = 0;
  std::memcpy(&last, tile + offset, bytes - offset);
  return sum + checksum_of_word(last, index, offset);
}

// These do nothing unless the work verifies.

inline void write_checksum(const Work& work, u64 index, const u8* tile) {
  if (!work.verifies) return;
  store(work.frame + checksum_offset(work.bytes, index),
        checksum_of(tile, bytes_in_tile(work.bytes, index), index));
}

inline void verify(const Work& work, const Operand& frame, u64 index, const u8* tile) {
  if (!work.verifies) return;
  throw_if_faulty(check_checksum(frame.data, frame.frame_bytes, work.bytes, index,
                                 checksum_of(tile, bytes_in_tile(work.bytes, index), index)));
}

}  // namespace venturi::codec::cpu
