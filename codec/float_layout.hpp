// The payload of a float tile, and the choices that its encoders make.
//
// A payload is a header, a map of the non-zero elements if zeros are dropped, the planes, and the
// *ladder* that codes the symbols. Each *level* of the ladder spends 2 bits on a symbol: codes 0 to
// 2 name the level's three symbols, and code 3 *escapes* to the next level. What escapes the last
// level is the *tail*, a byte each.
#pragma once

#include "base/portable.hpp"
#include "codec/frame.hpp"

namespace venturi::codec {

inline constexpr u32 max_levels = 8;
inline constexpr u32 symbols_per_level = 3;
inline constexpr u32 escape_code = 3;
inline constexpr u32 codes_per_word = 16;
inline constexpr u32 table_bytes_per_level = 2 + symbols_per_level;
inline constexpr u32 symbol_values = 256;

struct FloatHeader {
  u16 kept;  ///< Elements that are coded. Fewer than the tile has means that zeros were dropped.
  u16 levels;
  u32 widths;  ///< Bits an element in each plane, 4 bits a plane.

  [[nodiscard]] VENTURI_SHARED u32 width(u32 plane) const { return (widths >> (4 * plane)) & 15; }
};

static_assert(sizeof(FloatHeader) == 8);

VENTURI_SHARED constexpr u32 plane_bytes(u32 count, u32 width) {
  return ceil_div(count * width, 64U) * 8;
}

/// Where plane `plane` starts. The ladder starts where one more plane would.
VENTURI_SHARED u32 plane_offset(const FloatHeader& header, u32 count, u32 plane) {
  u32 offset = sizeof(FloatHeader) + (header.kept < count ? plane_bytes(count, 1) : 0);
  for (u32 before = 0; before != plane; ++before) {
    offset += plane_bytes(header.kept, header.width(before));
  }
  return offset;
}

VENTURI_SHARED constexpr u32 code_bytes(u32 count) { return ceil_div(count, codes_per_word) * 4; }

/// The table that opens a ladder: each level's count of escapes, then each level's symbols.
template <class Byte>
struct LadderTable {
  Byte* bytes;
  u32 levels;

  [[nodiscard]] VENTURI_SHARED u32 size() const {
    return round_up(levels * table_bytes_per_level, 4U);
  }

  [[nodiscard]] VENTURI_SHARED u32 escapes(u32 level) const {
    return load<u16>(bytes + size_t{2} * level);
  }

  [[nodiscard]] VENTURI_SHARED Byte* symbols(u32 level) const {
    return bytes + (2 * levels + symbols_per_level * level);
  }
};

/// An encoder's choice of ladder, kept apart from the payload until it is known to fit.
struct LadderPlan {
  u32 levels;
  u32 bytes;
  u16 escapes[max_levels];
  u8 symbols[max_levels][symbols_per_level];

  VENTURI_SHARED void write_level(u32 level, u8* ladder) const {
    const LadderTable<u8> table{ladder, levels};
    store(ladder + size_t{2} * level, escapes[level]);
    for (u32 code = 0; code < symbols_per_level; ++code) {
      table.symbols(level)[code] = symbols[level][code];
    }
  }
};

/// Orders symbols by frequency, and equally frequent ones by value.
VENTURI_SHARED constexpr u32 frequency_key(u32 symbol, u32 occurrences) {
  return occurrences << 8 | symbol;
}

/// Adds levels for as long as one saves bytes. `next_key()` gives the frequency keys from the
/// greatest down. Only a caller that passes `record` has `plan` written.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class NextKey>
VENTURI_SHARED void plan_ladder(u32 count, NextKey&& next_key, bool record, LadderPlan& plan) {
  u32 levels = 0;
  u32 bytes = 0;
  for (; levels < max_levels && count > code_bytes(count) + table_bytes_per_level; ++levels) {
    u32 named = 0;
    for (u32 code = 0; code < symbols_per_level; ++code) {
      const u32 key = next_key();
      named += key >> 8;
      if (record) plan.symbols[levels][code] = static_cast<u8>(key);
    }
    if (named <= code_bytes(count) + table_bytes_per_level) break;
    bytes += code_bytes(count);
    count -= named;
    if (record) plan.escapes[levels] = static_cast<u16>(count);
  }
  if (record) {
    plan.levels = levels;
    plan.bytes = LadderTable<u8>{nullptr, levels}.size() + bytes + count;
  }
}

/// Whether a map of one bit an element pays. A zero that stays costs its planes and a code; the
/// estimate takes half the planes as dead, since their widths are not known yet.
VENTURI_SHARED constexpr bool should_drop_zeros(u32 count, u32 nonzeros, u32 bytes_per_element) {
  return (count - nonzeros) * (4 * bytes_per_element + 4) > count;
}

/// Where the parts of a valid payload are.
struct FloatLayout {
  FloatHeader header;
  u32 ladder_offset;
  u32 tail_offset;
  u32 tail_count;
};

/// Checks every size in a payload of `payload_bytes` (at least one unit) for a tile of `bytes`.
template <class Fields>
VENTURI_SHARED Fault read_layout(const u8* payload, u32 payload_bytes, u32 bytes,
                                 FloatLayout& layout) {
  const u32 count = bytes / Fields::bytes;
  const auto header = load<FloatHeader>(payload);
  bool valid = bytes % Fields::bytes == 0 && header.kept <= count && header.levels <= max_levels &&
               header.widths >> (4 * Fields::planes) == 0;
  for (u32 plane = 0; plane < Fields::planes; ++plane) {
    valid = valid && header.width(plane) <= Fields::max_width(plane);
  }
  if (!valid) return Fault::bad_tile_header;

  const u32 ladder_offset = plane_offset(header, count, Fields::planes);
  u32 offset = ladder_offset + LadderTable<u8>{nullptr, header.levels}.size();
  if (offset > payload_bytes) return Fault::bad_tile_size;
  const LadderTable<const u8> table{payload + ladder_offset, header.levels};
  u32 remaining = header.kept;
  for (u32 level = 0; level < header.levels; ++level) {
    const u32 escapes = table.escapes(level);
    if (escapes > remaining) return Fault::bad_escape_count;
    offset += code_bytes(remaining);
    remaining = escapes;
  }
  layout = {header, ladder_offset, offset, remaining};
  const bool fits = round_up(offset + remaining, frame_unit) == payload_bytes;
  return fits ? Fault::none : Fault::bad_tile_size;
}

/// One level of a valid ladder, as a decoder meets them: the last level first.
struct LevelView {
  const u8* codes;
  const u8* symbols;
  u32 count;
  u32 escapes;
};

/// `codes_end` is where the level's codes end: at the tail, or at the next level's codes.
VENTURI_SHARED LevelView view_level(const u8* payload, const FloatLayout& layout, u32 level,
                                    const u8* codes_end) {
  const LadderTable<const u8> table{payload + layout.ladder_offset, layout.header.levels};
  const u32 count = level == 0 ? layout.header.kept : table.escapes(level - 1);
  return {codes_end - code_bytes(count), table.symbols(level), count, table.escapes(level)};
}

}  // namespace venturi::codec
