// Packed files: a header, and blocks that each hold one frame. docs/format.md specifies them.
#pragma once

#include <libdeflate.h>
#include <zlib.h>

#include <array>
#include <span>

#include "base/portable.hpp"

namespace venturi::files {

/// The format allows no larger block, so a reader's memory does not depend on what a file says.
inline constexpr size_t max_block_bytes = 8 * mib;

struct FileHeader {
  std::array<char, 8> magic = {'V', 'N', 'T', 'R', 'P', 'A', 'C', 'K'};
  u32 version = 2;
  u32 flags = 0;
};

/// The last one has no bytes and no frame.
struct BlockHeader {
  // Records, which are about the data. Any other kind is a run's `reversed_bytes`.
  static constexpr u32 entry_kind = 1;
  static constexpr u32 base_file_kind = 3;
  static constexpr u32 anchors_kind = 5;
  static constexpr int kind_shift = 24;

  u32 kind_and_raw_bytes;
  u32 frame_bytes;
  u32 raw_checksum;    ///< Of all blocks' original bytes, up to this one's end.
  u32 block_checksum;  ///< Of the three fields above, and the frame.

  [[nodiscard]] u32 kind() const { return kind_and_raw_bytes >> kind_shift; }
  [[nodiscard]] bool is_record() const { return kind() % 2 == 1; }
  [[nodiscard]] u32 raw_bytes() const { return kind_and_raw_bytes % (1U << kind_shift); }
};

template <class T>
std::span<u8> bytes_of_record(T& record) {
  return {reinterpret_cast<u8*>(&record), sizeof(T)};
}

/// zlib's own would take longer than decoding does.
inline u32 checksum_of(std::span<const u8> bytes) {
  return libdeflate_crc32(0, bytes.data(), bytes.size());
}

/// That of two runs of bytes, one after the other.
inline u32 joined_checksum(u32 first, u32 second, size_t second_bytes) {
  return static_cast<u32>(crc32_combine(first, second, static_cast<z_off_t>(second_bytes)));
}

inline u32 checksum_of(BlockHeader header, u32 frame_checksum) {
  return joined_checksum(
      checksum_of(bytes_of_record(header).first(offsetof(BlockHeader, block_checksum))),
      frame_checksum, header.frame_bytes);
}

}  // namespace venturi::files
