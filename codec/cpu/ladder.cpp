#include "codec/cpu/ladder.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "codec/cpu/planes.hpp"

namespace venturi::codec::cpu {
namespace {

using Column = std::array<u8, tile_bytes + column_slack>;

/// Codes one level, and gathers the symbols that escape it at the front of `symbols`.
void write_level(const u8* named, u8* __restrict symbols, u32 count, u8* __restrict codes) {
  const u8 first = named[0];
  const u8 second = named[1];
  const u8 third = named[2];
  Column column;
  for (u32 i = 0; i < count; ++i) {
    const u8 symbol = symbols[i];
    column[i] = static_cast<u8>(escape_code - (symbol == first ? 3 : 0) -
                                (symbol == second ? 2 : 0) - (symbol == third ? 1 : 0));
  }
  size_t escapes = 0;
  for (u32 i = 0; i < count; ++i) {
    symbols[escapes] = symbols[i];
    escapes += column[i] == escape_code ? 1 : 0;
  }
  Column packed;
  pack_plane(column.data(), count, 2, packed.data());
  std::memcpy(codes, packed.data(), code_bytes(count));
}

/// Decodes one level into `symbols`, given the symbols that escaped it.
Fault read_level(const LevelView& level, const u8* __restrict escaped, u8* __restrict symbols) {
  const u8 named[] = {level.symbols[0], level.symbols[1], level.symbols[2], 0};
  u32 taken = 0;
  for (u32 first = 0; first < level.count; first += codes_per_word) {
    auto codes = load<u32>(level.codes + first / 4);
    if (level.count - first < codes_per_word) codes &= (1U << 2 * (level.count - first)) - 1;
    const u32 escapes = codes & codes >> 1 & 0x55555555;
    if (taken + static_cast<u32>(std::popcount(escapes)) > level.escapes) {
      return Fault::bad_escape_count;
    }
    for (u32 i = 0; i < codes_per_word; ++i) {
      const u32 escape = (escapes >> (2 * i)) & 1;
      symbols[first + i] = static_cast<u8>(named[(codes >> (2 * i)) & 3] | escaped[taken] * escape);
      taken += escape;
    }
  }
  return taken == level.escapes ? Fault::none : Fault::bad_escape_count;
}

}  // namespace

LadderPlan choose_ladder(const u8* symbols, u32 count) {
  // Several histograms, because neighbours often repeat and would wait for each other's counter.
  constexpr u32 ways = 4;
  u16 histograms[ways][symbol_values] = {};
  u32 i = 0;
  for (; i + ways <= count; i += ways) {
    for (u32 way = 0; way < ways; ++way) ++histograms[way][symbols[i + way]];
  }
  for (; i < count; ++i) ++histograms[0][symbols[i]];

  std::array<u32, symbol_values> keys;
  for (u32 symbol = 0; symbol < symbol_values; ++symbol) {
    u32 occurrences = 0;
    for (const auto& histogram : histograms) occurrences += histogram[symbol];
    keys[symbol] = frequency_key(symbol, occurrences);
  }
  u32 previous = ~0U;
  const auto next_key = [&] {
    u32 best = 0;
    for (const u32 key : keys) best = std::max(best, key < previous ? key : 0);
    return previous = best;
  };
  LadderPlan plan{};
  plan_ladder(count, next_key, true, plan);
  return plan;
}

void write_ladder(const LadderPlan& plan, u8* symbols, u32 count, u8* ladder) {
  u8* codes = ladder + LadderTable<u8>{ladder, plan.levels}.size();
  for (u32 level = 0; level < plan.levels; ++level) {
    plan.write_level(level, ladder);
    write_level(plan.symbols[level], symbols, count, codes);
    codes += code_bytes(count);
    count = plan.escapes[level];
  }
  std::memcpy(codes, symbols, count);
}

Fault read_ladder(const u8* payload, const FloatLayout& layout, u8* symbols) {
  // The levels alternate between two columns, so that the first level lands in `symbols`.
  Column other;
  const u32 levels = layout.header.levels;
  u8* escaped = levels % 2 == 0 ? symbols : other.data();
  u8* decoded = levels % 2 == 0 ? other.data() : symbols;
  const u8* codes_end = payload + layout.tail_offset;
  std::memcpy(escaped, codes_end, layout.tail_count);
  for (u32 level = levels; level-- > 0;) {
    const LevelView view = view_level(payload, layout, level, codes_end);
    escaped[view.escapes] = 0;  // Read, and multiplied by zero, after the last escape.
    const Fault fault = read_level(view, escaped, decoded);
    if (fault != Fault::none) return fault;
    codes_end = view.codes;
    std::swap(escaped, decoded);
  }
  return Fault::none;
}

}  // namespace venturi::codec::cpu
