// Tiles into a frame in host memory, in their order.
#pragma once

#include "codec/checksum.hpp"
#include "codec/job.hpp"

namespace venturi::codec::cpu {

class FrameWriter {
 public:
  explicit FrameWriter(const Work& work)
      : frame_(work.frame), raw_bytes_(work.bytes), size_(first_payload_offset(work.bytes)) {
    if (work.verifies) size_ += checksum_table_bytes(raw_bytes_);
    const u64 index_end = entry_offset(tile_count(raw_bytes_));
    std::memset(frame_ + index_end, 0, size_ - index_end);
  }

  [[nodiscard]] u8* next_payload() const { return frame_ + size_; }

  /// Keeps what is at next_payload(), and gives the entry its offset.
  void add(u64 index, TileEntry entry) {
    entry.offset_units = static_cast<u32>(size_ / frame_unit);
    store(frame_ + entry_offset(index), entry);
    size_ += entry.payload_units * frame_unit;
  }

  [[nodiscard]] FrameHeader header() const { return make_header(raw_bytes_, size_); }

  /// Returns the frame's size.
  size_t finish(const FrameHeader& header) {
    store(frame_, header);
    return size_;
  }

 private:
  u8* frame_;
  u64 raw_bytes_;
  u64 size_;
};

}  // namespace venturi::codec::cpu
