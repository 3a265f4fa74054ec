#include "codec/cpu/tile.hpp"

#include "codec/cpu/checksum.hpp"
#include "codec/cpu/float_tile.hpp"
#include "codec/cpu/vectors.hpp"

namespace venturi::codec::cpu {

namespace {

/// Writes the payload of the best candidate, and returns its bytes or no_fit.
u32 encode_best(Team& team, const Search& search, bool is_hurried, const u8* tile, u32 bytes,
                Choice& choice, u8* payload) {
  const SchemeSet candidates = search.candidates;
  const ElementType type = search.type;
  choice = {Scheme::floats, {.type = type}};
  if (!is_plain_floats(candidates, type, bytes)) {
    if (candidates == 0) return no_fit;
    std::memcpy(team.scratch.tile, tile, bytes);
    const u32 payload_bytes = vectorised([&] {
      choice = choose_scheme(team, candidates, type, bytes, is_hurried);
      return encode_choice(team, choice, bytes);
    });
    choice.reconsider(payload_bytes);
    if (choice.scheme != Scheme::floats) {
      if (payload_bytes != no_fit) std::memcpy(payload, team.scratch.payload, payload_bytes);
      return payload_bytes;
    }
  }
  const u32 size = encode_float_tile(choice.offer.type, tile, bytes, payload,
                                     {tile + bytes, payload + bytes / 2});
  return size == 0 ? no_fit : size;
}

}  // namespace

TileEntry encode_tile(Team& team, LastChoice& last_choice, const Work& work, const u8* tile,
                      u32 bytes, u8* payload) {
  const bool is_hurried =
      work.codec == Codec::automatic && candidates_for(work) == only(Scheme::floats);
  for (;;) {
    const Search search = last_choice.next_search(work);
    Choice choice;
    u32 payload_bytes = encode_best(team, search, is_hurried, tile, bytes, choice, payload);
    if (payload_bytes == no_fit) {
      choice = {};
      payload_bytes = raw_payload_bytes(bytes);
      std::memcpy(payload, tile, bytes);
      std::memset(payload + bytes, 0, payload_bytes - bytes);
    }
    if (last_choice.accepts(payload_bytes)) {
      const TileEntry entry = make_entry(0, payload_bytes, choice.scheme, choice.offer.type);
      last_choice.note(work, entry);
      return entry;
    }
    last_choice = {};
  }
}

const u8* decode_tile(Team& team, const TileEntry& entry, const u8* payload, u32 bytes,
                      u8* destination) {
  if (entry.scheme == Scheme::raw) return payload;
  const u32 payload_bytes = entry.payload_units * frame_unit;
  if (is_float_tile(entry)) {
    throw_if_faulty(decode_float_tile(entry.type, payload, payload_bytes, destination, bytes,
                                      {payload + payload_bytes, destination + bytes}));
    return destination;
  }
  std::memcpy(team.scratch.payload, payload, payload_bytes);
  throw_if_faulty(vectorised([&] { return decode_entry(team, entry, bytes); }));
  return team.scratch.tile;
}

const u8* read_tile(Team& team, const Operand& operand, const Work& work, u64 index,
                    u8* destination) {
  const u64 raw_bytes = work.bytes;
  if (!operand.is_frame()) return operand.data + index * tile_bytes;
  const u32 bytes = bytes_in_tile(raw_bytes, index);
  const auto entry = load<TileEntry>(operand.data + entry_offset(index));
  throw_if_faulty(check_entry(entry, bytes, raw_bytes, operand.frame_bytes));
  const u8* tile = decode_tile(team, entry, operand.data + u64{entry.offset_units} * frame_unit,
                               bytes, destination);
  verify(work, operand, index, tile);
  return tile;
}

}  // namespace venturi::codec::cpu
