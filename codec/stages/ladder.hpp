// Reads the symbols of the float tiles that format version 1 has.
//
// Each *level* of a ladder spends 2 bits on a symbol: codes 0 to 2 name the level's three symbols,
// and code 3 escapes to the next level. What escapes the last level is the *tail*, a byte each.
#pragma once

#include "codec/float_layout.hpp"
#include "codec/team.hpp"

namespace venturi::codec {

class LadderReader {
 public:
  /// The ladder lies from `start` to the `end` of the scratch's payload.
  VENTURI_TEAM LadderReader(Team& team, const FloatHeader& header, u32 start, u32 end)
      : team_(team), kept_(header.kept), levels_(header.listed), start_(start), end_(end) {}

  /// Leaves the symbols in the scratch's tile. A barrier must follow.
  VENTURI_TEAM Fault read_symbols() {
    if (levels_ > max_levels) return Fault::bad_tile_header;
    u32 offset = start_ + round_up(levels_ * (2 + escape), 4U);
    if (offset > end_) return Fault::bad_tile_size;
    VENTURI_ROLLED
    for (u32 level = 0; level < levels_; ++level) {
      if (symbols_of(level + 1) > symbols_of(level)) return Fault::bad_exponent_code;
      offset += code_bytes(symbols_of(level));
    }
    const u32 tail = symbols_of(levels_);
    if (round_up(offset + tail, frame_unit) != end_) return Fault::bad_tile_size;
    for (const u32 t : team_.threads()) {
      VENTURI_ROLLED
      for (u32 i = t; i < tail; i += team_threads) {
        team_.scratch.tile[i] = team_.scratch.payload[offset + i];
      }
    }
    VENTURI_ROLLED
    for (u32 level = levels_; level-- > 0;) {
      offset -= code_bytes(symbols_of(level));
      if (!read_level(level, team_.scratch.payload + offset)) return Fault::bad_exponent_code;
    }
    return Fault::none;
  }

 private:
  static constexpr u32 max_levels = 8;
  static constexpr u32 codes_per_word = 16;
  static constexpr u32 words_per_share = share_bytes / codes_per_word;

  static VENTURI_TEAM u32 code_bytes(u32 count) { return ceil_div(count, codes_per_word) * 4; }

  /// The tail counts as one more level.
  [[nodiscard]] VENTURI_TEAM u32 symbols_of(u32 level) const {
    return level == 0 ? kept_ : read<u16>(team_.scratch.payload + (start_ + 2 * (level - 1)));
  }

  /// Word `index` of `count` codes, with zeros beyond them.
  static VENTURI_TEAM u32 word_of(const u8* codes, u32 count, u32 index) {
    const u32 valid = items_of(index, codes_per_word, count);
    return valid == 0 ? 0 : lowest_bits(read<u32>(codes + size_t{4} * index), 2 * valid);
  }

  /// Replaces the symbols that escaped a level by all of its symbols.
  VENTURI_TEAM bool read_level(u32 level, const u8* codes) {
    const u32 count = symbols_of(level);
    const u8* const named = team_.scratch.payload + (start_ + 2 * levels_ + escape * level);
    Each<u32> escapes;
    for (const u32 t : team_.threads()) {
      escapes[t] = 0;
      for (u32 w = 0; w < words_per_share; ++w) {
        const u32 word = word_of(codes, count, t * words_per_share + w);
        escapes[t] += count_ones(word & word >> 1 & 0x55555555U);
      }
    }
    if (team_.scan(escapes) != symbols_of(level + 1)) return false;
    Each<Share<u8>> symbols{};
    for (const u32 t : team_.threads()) {
      if (t * share_bytes >= count) continue;
      const u8* escaped = team_.scratch.tile + escapes[t];
      VENTURI_UNROLLED
      for (u32 w = 0; w < words_per_share; ++w) {
        const u32 word = word_of(codes, count, t * words_per_share + w);
        VENTURI_UNROLLED
        for (u32 i = 0; i < codes_per_word; ++i) {
          const u32 code = word >> (2 * i) & 3;
          symbols[t].set(w * codes_per_word + i, *(code == escape ? escaped : named + code));
          escaped += code == escape ? 1 : 0;
        }
      }
    }
    team_.sync();
    for (const u32 t : team_.threads()) {
      if (t * share_bytes < count) symbols[t].store(team_.scratch.tile, t);
    }
    return true;
  }

  Team& team_;
  u32 kept_;
  u32 levels_;
  u32 start_;
  u32 end_;
};

}  // namespace venturi::codec
