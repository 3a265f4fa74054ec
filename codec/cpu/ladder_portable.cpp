#include "codec/cpu/ladder_steps.hpp"
#include "codec/cpu/planes.hpp"

namespace venturi::codec::cpu {
namespace {

void count_symbols(const u8* symbols, u32 count, SymbolCounts& counts) {
  // Several histograms, because neighbours often repeat and would wait for each other's counter.
  constexpr u32 ways = 4;
  u16 histograms[ways][symbol_values] = {};
  u32 i = 0;
  for (; i + ways <= count; i += ways) {
    for (u32 way = 0; way < ways; ++way) ++histograms[way][symbols[i + way]];
  }
  for (; i < count; ++i) ++histograms[0][symbols[i]];
  for (const auto& histogram : histograms) {
    for (u32 symbol = 0; symbol < symbol_values; ++symbol) counts[symbol] += histogram[symbol];
  }
}

void write_level(const u8* named, u8* __restrict symbols, u32 count, u8* __restrict codes,
                 Lookahead /*lookahead*/) {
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
  pack_plane(column.data(), count, 2, codes);
}

u32 read_level(const LevelView& level, const u8* __restrict escaped, u8* __restrict symbols,
               Lookahead /*lookahead*/) {
  const u8 named[] = {level.symbols[0], level.symbols[1], level.symbols[2], 0};
  u32 taken = 0;
  for (u32 first = 0; first < level.count; first += codes_per_word) {
    auto codes = load<u32>(level.codes + first / 4);
    if (level.count - first < codes_per_word) codes &= (1U << 2 * (level.count - first)) - 1;
    const u32 escapes = codes & codes >> 1;
    for (u32 i = 0; i < codes_per_word; ++i) {
      const u32 escape = (escapes >> (2 * i)) & 1;
      symbols[first + i] = static_cast<u8>(named[(codes >> (2 * i)) & 3] | escaped[taken] * escape);
      taken += escape;
    }
  }
  return taken;
}

}  // namespace

const LadderSteps portable_ladder_steps = {count_symbols, write_level, read_level};

}  // namespace venturi::codec::cpu
