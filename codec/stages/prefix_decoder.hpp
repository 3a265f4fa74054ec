// Decodes a prefix code from the scratch's payload.
#pragma once

#include "codec/stages/prefix_code.hpp"

namespace venturi::codec::prefix_code {

/// An entry of the table is a length above a symbol. This one is for slots that no symbol owns.
inline constexpr u32 no_symbol = 0x8000;

VENTURI_TEAM u32 decoded_count(const Team& team) { return read<u16>(team.scratch.payload); }

/// Builds the table in the scratch's tile, with an entry for each value of the next 11 bits.
/// Returns the bit at which the lengths end, or no_fit if they make no code.
VENTURI_TEAM u32 build_table(Team& team) {
  constexpr u32 per_thread = slots / team_threads;
  u8* const table = team.scratch.tile;
  u8* const marks = table + slots * sizeof(u16);  // Each symbol's entry, at its first slot.
  Each<u32> presence, before, invalid;
  for (const u32 t : team.threads()) presence[t] = get_bits<u32>(team, presence_at + 2 * t, 2);
  clear<slots * sizeof(u16)>(team, marks);
  const u32 end = lengths_at + length_bits * count_coded(team, presence, before);
  Each<Symbols> symbols;
  for (const u32 t : team.threads()) {
    u32 lengths = peek_bits<u32>(team, lengths_at + length_bits * before[t]);
    symbols[t] = {};
    invalid[t] = 0;
    VENTURI_UNROLLED
    for (u32 i = 0; i < 2; ++i) {
      if ((presence[t] >> i & 1) == 0) continue;
      symbols[t].length[i] = lengths & 15;
      invalid[t] |= (lengths & 15) - 1 < max_length ? 0 : 1;
      lengths >>= length_bits;
    }
  }
  const u32 taken = assign_slots(team, symbols);
  if (team.bitwise_or(invalid) != 0 || taken > slots) return no_fit;
  for (const u32 t : team.threads()) {
    if (t == 0 && taken < slots) write(marks + 2 * taken, u16{no_symbol});
    VENTURI_UNROLLED
    for (u32 i = 0; i < 2; ++i) {
      const u32 length = symbols[t].length[i];
      if (length != 0)
        write(marks + 2 * symbols[t].first_slot[i], static_cast<u16>(length << 8 | (2 * t + i)));
    }
  }
  team.sync();
  // Entries rise with their slots, so a running maximum fills the gaps between the marks.
  struct alignas(16) Marks {
    u16 entry[per_thread];
  };
  Each<Marks> own;
  Each<u32> running;
  for (const u32 t : team.threads()) {
    own[t] = read<Marks>(marks + t * sizeof(Marks));
    running[t] = 0;
    VENTURI_UNROLLED
    for (const u32 entry : own[t].entry) running[t] = greatest(running[t], entry);
  }
  team.scan_max(running);
  for (const u32 t : team.threads()) {
    VENTURI_UNROLLED
    for (u32 i = 0; i < per_thread; ++i) {
      running[t] = greatest<u32>(running[t], own[t].entry[i]);
      write(table + 2 * (code_at(t * per_thread) + code_at(i)), static_cast<u16>(running[t]));
    }
  }
  return end;
}

/// Decodes `valid` bytes, and returns whether they end at bit `end`. It may read into the slack.
VENTURI_TEAM bool read_stream(const Team& team, u32 position, u32 end, u32 valid,
                              Share<u8>& share) {
  u32 window = 0;
  u32 any = 0;
  share = {};
  VENTURI_UNROLLED
  for (u32 i = 0; i < share_bytes; ++i) {
    if (i % 2 == 0) window = peek_bits<u32>(team, position);
    const u32 entry = i < valid ? read<u16>(team.scratch.tile + 2 * (window % slots)) : 0;
    const u32 length = entry >> 8 & 15;
    share.set(i, entry);
    any |= entry;
    window >>= length;
    position += length;
  }
  return position == end && any < no_symbol;
}

/// Decodes decoded_count() bytes into the scratch's tile or payload. Overwrites the tile.
VENTURI_TEAM Fault decode(Team& team, u32 payload_bytes, u8* destination) {
  const auto header = read<u32>(team.scratch.payload);
  const u32 count = header & 0xFFFF;
  const u32 shortest = header >> 16 & 0xFFF;
  const u32 size_bits = header >> 28;
  if (count > tile_bytes) return Fault::bad_tile_header;
  if (8 * payload_bytes < lengths_at) return Fault::bad_tile_size;
  const u32 sizes_at = build_table(team);
  if (sizes_at == no_fit) return Fault::bad_code;
  const u32 streams = ceil_div(count, share_bytes);
  Each<u32> sizes, before, broken;
  for (const u32 t : team.threads()) {
    before[t] = sizes[t] =
        t < streams ? shortest + get_bits<u32>(team, sizes_at + t * size_bits, size_bits) : 0;
  }
  const u32 streams_at = sizes_at + streams * size_bits;
  if (payload_bytes_for(streams_at + team.scan(before)) != payload_bytes)
    return Fault::bad_tile_size;
  Each<Share<u8>> shares{};
  for (const u32 t : team.threads()) {
    const u32 start = streams_at + before[t];
    broken[t] = t >= streams || read_stream(team, start, start + sizes[t],
                                            items_of(t, share_bytes, count), shares[t])
                    ? 0
                    : 1;
  }
  if (team.bitwise_or(broken) != 0) return Fault::bad_code;
  for (const u32 t : team.threads()) {
    if (t < streams) shares[t].store(destination, t);
  }
  return Fault::none;
}

}  // namespace venturi::codec::prefix_code
