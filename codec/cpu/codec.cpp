#include "codec/cpu/codec.hpp"

#include <array>
#include <optional>

#include "codec/checksum.hpp"
#include "codec/cpu/accumulator.hpp"
#include "codec/cpu/rounding.hpp"
#include "codec/cpu/tile.hpp"

namespace venturi::codec::cpu {
namespace {

u32 checksum_of(const u8* tile, u32 bytes, u64 index) {
  u32 sum = 0;
  u32 offset = 0;
  for (; offset + sizeof(u64) <= bytes; offset += sizeof(u64))
    sum += checksum_of_word(load<u64>(tile + offset), index, offset);
  if (offset == bytes) return sum;
  u64 last = 0;
  std::memcpy(&last, tile + offset, bytes - offset);
  return sum + checksum_of_word(last, index, offset);
}

class FrameWriter {
 public:
  explicit FrameWriter(const Work& work) : work_(work), size_(first_payload_offset(work.bytes)) {
    if (work.verifies) size_ += checksum_table_bytes(work.bytes);
    const u64 index_end = entry_offset(tile_count(work.bytes));
    std::memset(work.frame + index_end, 0, size_ - index_end);
  }

  void add_tile(Team& team, u64 index, const u8* tile, u32 bytes) {
    TileEntry entry = encode_tile(team, last_choice_, work_, tile, bytes, work_.frame + size_);
    entry.offset_units = static_cast<u32>(size_ / frame_unit);
    store(work_.frame + entry_offset(index), entry);
    if (work_.verifies)
      store(work_.frame + checksum_offset(work_.bytes, index), checksum_of(tile, bytes, index));
    size_ += entry.payload_units * frame_unit;
  }

  size_t finish() {
    store(work_.frame, make_header(work_.bytes, size_));
    return size_;
  }

 private:
  Work work_;
  u64 size_;
  LastChoice last_choice_;
};

/// Returns a tile's raw bytes: where they already are, or wherever decode_tile() leaves them.
const u8* read_tile(Team& team, const Operand& operand, const Work& work, u64 index,
                    u8* destination) {
  const u64 raw_bytes = work.bytes;
  if (!operand.is_frame()) return operand.data + index * tile_bytes;
  const u32 bytes = bytes_in_tile(raw_bytes, index);
  const auto entry = load<TileEntry>(operand.data + entry_offset(index));
  throw_if_faulty(check_entry(entry, bytes, raw_bytes, operand.frame_bytes));
  const u8* tile = decode_tile(team, entry, operand.data + u64{entry.offset_units} * frame_unit,
                               bytes, destination);
  if (work.verifies) {
    throw_if_faulty(check_checksum(operand.data, operand.frame_bytes, raw_bytes, index,
                                   checksum_of(tile, bytes, index)));
  }
  return tile;
}

size_t run_tiles(Team& team, const Job& job) {
  const Work& work = job.work;
  std::optional<FrameWriter> writer;
  if (work.frame != nullptr) writer.emplace(work);
  std::optional<Accumulator> total;
  if (work.reduces(job.operands.size())) total.emplace(job);

  alignas(64) std::array<u8, tile_bytes> spare;
  for (u64 index = 0; index < tile_count(work.bytes); ++index) {
    const u32 bytes = bytes_in_tile(work.bytes, index);
    u8* result = work.output != nullptr ? work.output + index * tile_bytes : spare.data();
    const u8* tile = result;
    if (total) {
      for (const Operand& operand : job.operands) {
        total->add(read_tile(team, operand, work, index, spare.data()), bytes);
      }
      total->finish(result, bytes);
    } else if (work.output == nullptr && !job.operands.front().is_frame()) {
      tile = job.operands.front().data + index * tile_bytes;
    } else {
      const u8* const source = read_tile(team, job.operands.front(), work, index, result);
      if (source != result) std::memmove(result, source, bytes);
    }
    if (writer) writer->add_tile(team, index, tile, bytes);
  }
  return writer ? writer->finish() : 0;
}

}  // namespace

size_t run(const Job& job) {
  for (const Operand& operand : job.operands) {
    if (!operand.is_frame()) continue;
    throw_if_faulty(check_header(operand.data, operand.frame_bytes, job.work.bytes));
  }
  const DefaultRounding rounding;
  return with_team([&](Team& team) { return run_tiles(team, job); });
}

}  // namespace venturi::codec::cpu
