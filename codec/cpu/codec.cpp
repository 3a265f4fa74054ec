#include "codec/cpu/codec.hpp"

#include <array>
#include <optional>

#include "codec/cpu/accumulator.hpp"
#include "codec/cpu/checksum.hpp"
#include "codec/cpu/delta.hpp"
#include "codec/cpu/frame_writer.hpp"
#include "codec/cpu/rounding.hpp"
#include "codec/cpu/tile.hpp"

namespace venturi::codec::cpu {
namespace {

size_t run_tiles(Team& team, const Job& job) {
  const Work& work = job.work;
  std::optional<FrameWriter> writer;
  if (work.frame != nullptr) writer.emplace(work);
  LastChoice last_choice;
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
    if (!writer) continue;
    writer->add(index, encode_tile(team, last_choice, work, tile, bytes, writer->next_payload()));
    write_checksum(work, index, tile);
  }
  return writer ? writer->finish(writer->header()) : 0;
}

}  // namespace

size_t run(const Job& job) {
  const DefaultRounding rounding;
  if (job.work.base_use != BaseUse::none) return run_with_base(job);
  for (const Operand& operand : job.operands) {
    if (!operand.is_frame()) continue;
    throw_if_faulty(check_header(operand.data, operand.frame_bytes, job.work.bytes));
  }
  return with_team([&](Team& team) { return run_tiles(team, job); });
}

}  // namespace venturi::codec::cpu
