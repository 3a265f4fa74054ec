#include "codec/cpu/delta.hpp"

#include "codec/cpu/checksum.hpp"
#include "codec/cpu/frame_writer.hpp"
#include "codec/cpu/lookahead.hpp"
#include "codec/cpu/tile.hpp"
#include "codec/cpu/vectors.hpp"
#include "codec/delta/digest.hpp"
#include "codec/delta/reader.hpp"
#include "codec/delta/writer.hpp"

namespace venturi::codec::cpu {
namespace {

/// Room for a tile, which it fills up with zeros.
class TileCopy {
 public:
  const u8* of(const u8* tile, u32 bytes) {
    std::fill(std::copy_n(tile, bytes, bytes_.begin()), bytes_.end(), 0);
    return bytes_.data();
  }

  const u8* if_short(const u8* tile, u32 bytes) {
    return tile == nullptr || bytes == tile_bytes ? tile : of(tile, bytes);
  }

 private:
  alignas(64) std::array<u8, tile_bytes> bytes_;
};

/// Of a whole tile. Meanwhile it fetches what follows that, and what follows `also`.
u64 digest_and_fetch(const u8* tile, u64 index, const u8* also) {
  return vectorised([&] {
    Lookahead lookahead(tile + tile_bytes, also + tile_bytes);
    u64 digest = 0;
    for (u32 share = 0; share < team_threads; ++share) {
      lookahead.step();
      u64 terms = 0;
#pragma GCC unroll 4
      for (u32 part = 0; part < digest_parts; ++part) {
        terms += term_of_part(load<WordPair>(tile + share * share_bytes + part * digest_part_bytes),
                              keys_of_part(part), index * team_threads + share);
      }
      digest += hash_of_share(terms);
    }
    return digest;
  });
}

/// Where the work has no base, or any of the `lists` has another, it is `no_digest`.
u64 shared_digest(const u8* base, u64 index, std::span<const Operand> lists, const u8* fetched) {
  if (base == nullptr) return no_digest;
  ListedDigests listed;
  for (const Operand& list : lists) listed.add(list, index);
  const u64 digest = digest_and_fetch(base, index, fetched);
  return listed.all_are(digest) ? digest : no_digest;
}

/// Writes a payload, and returns its entry without the offset.
TileEntry encode_pair(Team& team, LastChoice& last_choice, const Work& work, const TilePair& pair,
                      u8* payload) {
  if (!pair.has_base) return encode_tile(team, last_choice, work, pair.tile, pair.bytes, payload);
  const DeltaRules rules = DeltaRules::of(work.type, candidates_for(work));
  DeltaDraft delta;
  if (!vectorised([&] { return draft_sure_delta(team, rules, pair, delta); })) {
    const TileEntry alone = encode_tile(team, last_choice, work, pair.tile, pair.bytes, payload);
    const auto is_shorter = [&] {
      return draft_shorter_delta(team, rules, pair, delta.payload_bytes(), alone.type,
                                 alone.payload_units * frame_unit, delta);
    };
    if (!vectorised(is_shorter)) return alone;
  }
  vectorised([&] { delta.write(team, pair); });
  std::memcpy(payload, team.scratch.payload, delta.payload_bytes());
  return make_entry(0, delta.payload_bytes(), Scheme::delta, delta.type());
}

/// The `result` may be the tile's base.
void decode_onto(Team& team, const Work& work, const Operand& frame, u64 index, u8* result) {
  const u32 bytes = bytes_in_tile(work.bytes, index);
  const auto entry = load<TileEntry>(frame.data + entry_offset(index));
  const u8* const base = entry.scheme == Scheme::delta ? work.base_of(index) : nullptr;
  if (base != nullptr)
    throw_if_faulty(check_delta_entry(entry, bytes, work.bytes, frame.frame_bytes));
  const u8* const tile = base != nullptr ? base : read_tile(team, frame, work, index, result);
  if (tile != result) std::memcpy(result, tile, bytes);
  if (base == nullptr) return;
  if (entry.payload_units != 0) {
    // Changes lie anywhere, and each would wait for its line.
    for (u32 offset = 0; offset < bytes && entry.payload_units > 2; offset += 64)
      __builtin_prefetch(result + offset, 1);
    std::memcpy(team.scratch.payload, frame.data + u64{entry.offset_units} * frame_unit,
                entry.payload_units * frame_unit);
    throw_if_faulty(vectorised([&] { return apply_delta(team, entry, result, bytes); }));
  }
  verify(work, frame, index, result);
}

void decode(Work work, const Operand& frame) {
  const Fault fault = check_header(frame.data, frame.frame_bytes, work.bytes);
  if (work.base_use != BaseUse::named || fault != Fault::needs_base) {
    throw_if_faulty(fault);
    if (work.base_use == BaseUse::named) work.base = nullptr;
  } else if (digest_of({work.base, work.bytes}) != base_digest_of(frame.data)) {
    throw FrameError(Fault::wrong_base);
  }
  with_team([&](Team& team) {
    for (u64 index = 0; index < tile_count(work.bytes); ++index) {
      u8* const output = work.output + index * tile_bytes;
      u8* const mirror = work.mirror_of(index);
      decode_onto(team, work, frame, index, mirror != nullptr ? mirror : output);
      if (mirror != nullptr) std::memcpy(output, mirror, bytes_in_tile(work.bytes, index));
    }
  });
}

size_t encode(const Work& work, const u8* input, std::span<const Operand> lists) {
  FrameWriter writer(work);
  LastChoice last_choice;
  TileCopy tile_copy;
  TileCopy base_copy;
  u64 digests = 0;
  with_team([&](Team& team) {
    for (u64 index = 0; index < tile_count(work.bytes); ++index) {
      const u32 bytes = bytes_in_tile(work.bytes, index);
      const u8* const source = input + index * tile_bytes;
      u8* const mirror = work.mirror_of(index);
      // A mirror must get what was encoded, even from a buffer that is being written.
      TilePair pair{
          mirror != nullptr ? tile_copy.of(source, bytes) : tile_copy.if_short(source, bytes),
          base_copy.if_short(work.base_of(index), bytes), bytes,
          work.base_use == BaseUse::updating};
      if (mirror == nullptr) {
        const u64 digest = shared_digest(pair.base, index, lists, source);
        pair.has_base = digest != no_digest;
        digests += digest;
      }
      writer.add(index, encode_pair(team, last_choice, work, pair, writer.next_payload()));
      write_checksum(work, index, pair.tile);
      if (mirror != nullptr) std::memcpy(mirror, pair.tile, bytes);
      if (work.output != nullptr) std::memmove(work.output + index * tile_bytes, pair.tile, bytes);
    }
  });
  const bool names_base = work.base_use == BaseUse::named && work.bytes != 0;
  return writer.finish(names_base ? against(writer.header(), digests) : writer.header());
}

size_t list_digests(const Work& work, std::span<const Operand> lists) {
  TileCopy copy;
  for (u64 index = 0; index < tile_count(work.bytes); ++index) {
    const u8* const base = copy.if_short(work.base_of(index), bytes_in_tile(work.bytes, index));
    store(work.frame + index * sizeof(u64), shared_digest(base, index, lists, base));
  }
  return digest_list_bytes(work.bytes);
}

}  // namespace

u64 digest_of(std::span<const u8> bytes, u64 first_tile) {
  TileCopy copy;
  u64 digest = 0;
  for (u64 index = 0; index < tile_count(bytes.size()); ++index) {
    const u8* const tile =
        copy.if_short(&bytes[index * tile_bytes], bytes_in_tile(bytes.size(), index));
    digest += digest_and_fetch(tile, first_tile + index, tile);
  }
  return digest;
}

size_t run_with_base(const Job& job) {
  if (job.work.base_use == BaseUse::digests) return list_digests(job.work, job.operands);
  const Operand& first = job.operands.front();
  if (!first.is_frame()) return encode(job.work, first.data, job.operands.subspan(1));
  decode(job.work, first);
  return 0;
}

}  // namespace venturi::codec::cpu
