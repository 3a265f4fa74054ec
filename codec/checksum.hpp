// The `verify` option. A frame then has a checksum of each tile's raw bytes, in a table between its
// index and its payloads. A decoder that does not look for the table takes it for a gap.
#pragma once

#include "codec/frame.hpp"

namespace venturi::codec {

VENTURI_SHARED constexpr u64 checksum_offset(u64 raw_bytes, u64 index) {
  return first_payload_offset(raw_bytes) + index * sizeof(u32);
}

VENTURI_SHARED constexpr u64 checksum_table_bytes(u64 raw_bytes) {
  return round_up<u64>(tile_count(raw_bytes) * sizeof(u32), frame_unit);
}

/// A tile's checksum is the sum of this over its words, the last one padded with zeros. A sum can
/// be made in any order, and a word's place in the chunk counts, so tiles cannot be swapped.
VENTURI_SHARED u32 checksum_of_word(u64 word, u64 tile, u32 offset) {
  u64 mixed = word + (tile * tile_bytes + offset + 1) * 0x9E3779B97F4A7C15;
  mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93;
  mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93;
  return static_cast<u32>(mixed >> 32);
}

VENTURI_SHARED Fault check_checksum(const u8* frame, u64 frame_bytes, u64 raw_bytes, u64 index,
                                    u32 checksum) {
  const u64 offset = checksum_offset(raw_bytes, index);
  if (offset + sizeof(u32) > frame_bytes) return Fault::truncated;
  return load<u32>(frame + offset) == checksum ? Fault::none : Fault::bad_checksum;
}

}  // namespace venturi::codec
