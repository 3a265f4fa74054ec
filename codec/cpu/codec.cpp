#include "codec/cpu/codec.hpp"

#include <array>
#include <optional>

#include "codec/cpu/accumulator.hpp"
#include "codec/cpu/float_tile.hpp"

namespace venturi::codec::cpu {
namespace {

class FrameWriter {
 public:
  explicit FrameWriter(const Work& work) : work_(work), size_(first_payload_offset(work.bytes)) {
    const u64 index_end = entry_offset(tile_count(work.bytes));
    std::memset(work.frame + index_end, 0, size_ - index_end);
  }

  void add_tile(u64 index, const u8* tile, u32 bytes) {
    u8* payload = work_.frame + size_;
    Scheme scheme = Scheme::floats;
    u32 payload_bytes =
        work_.tries_floats(bytes) ? encode_float_tile(work_.type, tile, bytes, payload) : 0;
    if (payload_bytes == 0) {
      scheme = Scheme::raw;
      payload_bytes = raw_payload_bytes(bytes);
      std::memcpy(payload, tile, bytes);
      std::memset(payload + bytes, 0, payload_bytes - bytes);
    }
    store(work_.frame + entry_offset(index), make_entry(size_, payload_bytes, scheme, work_.type));
    size_ += payload_bytes;
  }

  size_t finish() {
    store(work_.frame, make_header(work_.bytes, size_));
    return size_;
  }

 private:
  Work work_;
  u64 size_;
};

/// Returns a tile's raw bytes: where they already are, or decoded into `scratch`.
const u8* read_tile(const Operand& operand, u64 raw_bytes, u64 index, u8* scratch) {
  if (!operand.is_frame()) return operand.data + index * tile_bytes;
  const u32 bytes = bytes_in_tile(raw_bytes, index);
  const auto entry = load<TileEntry>(operand.data + entry_offset(index));
  throw_if_faulty(check_entry(entry, bytes, raw_bytes, operand.frame_bytes));
  const u8* payload = operand.data + u64{entry.offset_units} * frame_unit;
  if (entry.scheme == Scheme::raw) return payload;
  throw_if_faulty(
      decode_float_tile(entry.type, payload, entry.payload_units * frame_unit, scratch, bytes));
  return scratch;
}

}  // namespace

size_t run(const Job& job) {
  const Work& work = job.work;
  for (const Operand& operand : job.operands) {
    if (!operand.is_frame()) continue;
    throw_if_faulty(check_header(operand.data, operand.frame_bytes, work.bytes));
  }
  std::optional<FrameWriter> writer;
  if (work.frame != nullptr) writer.emplace(work);
  std::optional<Accumulator> total;
  if (job.operands.size() > 1) total.emplace(work);

  alignas(64) std::array<u8, tile_bytes> scratch;
  for (u64 index = 0; index < tile_count(work.bytes); ++index) {
    const u32 bytes = bytes_in_tile(work.bytes, index);
    u8* result = work.output != nullptr ? work.output + index * tile_bytes : scratch.data();
    const u8* tile = result;
    if (total) {
      for (const Operand& operand : job.operands) {
        total->add(read_tile(operand, work.bytes, index, scratch.data()), bytes);
      }
      total->finish(result, bytes);
    } else {
      tile = read_tile(job.operands.front(), work.bytes, index, result);
      if (work.output != nullptr && tile != result) std::memmove(result, tile, bytes);
    }
    if (writer) writer->add_tile(index, tile, bytes);
  }
  return writer ? writer->finish() : 0;
}

}  // namespace venturi::codec::cpu
