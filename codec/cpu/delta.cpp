#include "codec/cpu/delta.hpp"

#include "codec/cpu/checksum.hpp"
#include "codec/cpu/codec.hpp"
#include "codec/cpu/frame_writer.hpp"
#include "codec/cpu/lookahead.hpp"
#include "codec/cpu/rounding.hpp"
#include "codec/cpu/tile.hpp"
#include "codec/cpu/vectors.hpp"
#include "codec/delta/digest.hpp"
#include "codec/delta/reader.hpp"
#include "codec/delta/writer.hpp"

namespace venturi::codec::cpu {
namespace {

/// A buffer's tiles, the last of which is filled up with zeros.
class WholeTiles {
 public:
  explicit WholeTiles(std::span<const u8> buffer) : buffer_(buffer) {
    if (const size_t rest = buffer.size() % tile_bytes; rest != 0) {
      last_.fill(0);
      std::ranges::copy(buffer.last(rest), last_.begin());
    }
  }

  const u8* operator[](u64 index) const {
    return index < buffer_.size() / tile_bytes ? &buffer_[index * tile_bytes] : last_.data();
  }

 private:
  std::span<const u8> buffer_;
  std::array<u8, tile_bytes> last_;
};

/// Meanwhile it fetches what follows the tile, and what follows `also`.
u64 digest_and_fetch(Team& team, const u8* tile, u64 index, const u8* also) {
  return vectorised([&] {
    Lookahead lookahead(tile + tile_bytes, also + tile_bytes);
    return digest_of_tile(team, tile, index, [&] { lookahead.step(); });
  });
}

/// Writes a payload, and returns its entry without the offset.
TileEntry encode_pair(Team& team, LastChoice& last_choice, const Work& work, const TilePair& pair,
                      u8* payload) {
  TileEntry entry{};
  // A call, or it would be compiled once more for each processor.
  const std::function<Alone()> encode_alone = [&] {
    entry = encode_tile(team, last_choice, work, pair.tile, pair.bytes, payload);
    return Alone{entry.type, entry.payload_units * frame_unit};
  };
  return vectorised([&] {
    DeltaDraft delta;
    if (!choose_delta(team, work, pair, delta, std::cref(encode_alone))) return entry;
    delta.write(team, pair);
    std::memcpy(payload, team.scratch.payload, delta.payload_bytes());
    return make_entry(0, delta.payload_bytes(), Scheme::delta, delta.type());
  });
}

void decode_onto(Team& team, const Work& work, const Operand& frame, u64 index) {
  const u32 bytes = bytes_in_tile(work.bytes, index);
  u8* const output = work.output + index * tile_bytes;
  const auto entry = load<TileEntry>(frame.data + entry_offset(index));
  const bool is_delta = entry.scheme == Scheme::delta && work.base != nullptr;
  throw_if_faulty(
      (is_delta ? check_delta_entry : check_entry)(entry, bytes, work.bytes, frame.frame_bytes));
  const u8* const payload = frame.data + u64{entry.offset_units} * frame_unit;
  const u8* const tile =
      is_delta ? work.base + index * tile_bytes : decode_tile(team, entry, payload, bytes, output);
  if (tile != output) std::memcpy(output, tile, bytes);
  if (!is_delta || entry.payload_units == 0) return;
  // Changes lie anywhere, and each would wait for its line.
  for (u32 offset = 0; offset < bytes && entry.payload_units > 2; offset += 64)
    __builtin_prefetch(output + offset, 1);
  std::memcpy(team.scratch.payload, payload, entry.payload_units * frame_unit);
  throw_if_faulty(vectorised([&] { return apply_delta(team, entry, output, bytes); }));
}

void decode_tiles(const Work& work, const Operand& frame) {
  const DefaultRounding rounding;
  with_team([&](Team& team) {
    for (u64 index = 0; index < tile_count(work.bytes); ++index) {
      decode_onto(team, work, frame, index);
      verify(work, frame, index, work.output + index * tile_bytes);
    }
  });
}

/// Calls `visit(team, index, base, digest)` for each tile. Where the work has no base, or any of
/// the `lists` has another, that is `no_digest`. Meanwhile it fetches the `input`, if there is one.
template <class Visitor>
void for_base_tiles(const Work& work, std::span<const Operand> lists, const u8* input,
                    Visitor visit) {
  const WholeTiles tiles({work.base, work.base == nullptr ? 0 : work.bytes});
  with_team([&](Team& team) {
    for (u64 index = 0; index < tile_count(work.bytes); ++index) {
      ListedDigests listed;
      for (const Operand& list : lists) listed.add(list, index);
      const u8* const base = tiles[index];
      const u8* const also = input == nullptr ? base : input + index * tile_bytes;
      const u64 digest =
          work.base == nullptr ? no_digest : digest_and_fetch(team, base, index, also);
      visit(team, index, base, listed.all_are(digest) ? digest : no_digest);
    }
  });
}

/// Returns the sum of the digests.
u64 encode_tiles(const Work& work, const u8* input, std::span<const Operand> lists,
                 FrameWriter& writer) {
  const DefaultRounding rounding;
  const WholeTiles tiles({input, work.bytes});
  LastChoice last_choice;
  u64 sum = 0;
  for_base_tiles(work, lists, input, [&](Team& team, u64 index, const u8* base, u64 digest) {
    const TilePair pair{tiles[index], base, bytes_in_tile(work.bytes, index), digest != no_digest};
    writer.add(index, encode_pair(team, last_choice, work, pair, writer.next_payload()));
    write_checksum(work, index, pair.tile);
    if (work.output != nullptr)
      std::memmove(work.output + index * tile_bytes, pair.tile, pair.bytes);
    sum += digest;
  });
  return sum;
}

}  // namespace

u64 digest_of(std::span<const u8> bytes, u64 first_tile) {
  const WholeTiles tiles(bytes);
  return with_team([&](Team& team) {
    u64 digest = 0;
    for (u64 index = 0; index < tile_count(bytes.size()); ++index)
      digest += digest_and_fetch(team, tiles[index], first_tile + index, tiles[index]);
    return digest;
  });
}

size_t encode_delta(const Work& work, const u8* input) {
  FrameWriter writer(work);
  const u64 digest = encode_tiles(work, input, {}, writer);
  return writer.finish(work.bytes == 0 ? writer.header() : against(writer.header(), digest));
}

void decode_delta(const Work& work, const Operand& frame) {
  if (check_header(frame.data, frame.frame_bytes, work.bytes) != Fault::needs_base) {
    run({work, {&frame, 1}});
    return;
  }
  if (digest_of({work.base, work.bytes}) != base_digest_of(frame.data))
    throw FrameError(Fault::wrong_base);
  decode_tiles(work, frame);
}

size_t run_delta_step(const Job& job) {
  const Work& work = job.work;
  if (work.base_use == BaseUse::digests) {
    for_base_tiles(work, job.operands, nullptr, [&](Team&, u64 index, const u8*, u64 digest) {
      store(work.frame + index * sizeof(u64), digest);
    });
    return digest_list_bytes(work.bytes);
  }
  const Operand& first = job.operands.front();
  if (first.is_frame()) {
    throw_if_faulty(check_header(first.data, first.frame_bytes, work.bytes));
    decode_tiles(work, first);
    return 0;
  }
  FrameWriter writer(work);
  encode_tiles(work, first.data, job.operands.subspan(1), writer);
  return writer.finish(writer.header());
}

}  // namespace venturi::codec::cpu
