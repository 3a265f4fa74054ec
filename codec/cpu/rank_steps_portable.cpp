#include "codec/cpu/rank_steps.hpp"

namespace venturi::codec::cpu {
namespace {

void count_symbols(const u8* symbols, u32 count, SymbolCounts& counts) {
  // Several histograms, because neighbours often repeat and would wait for each other's counter.
  constexpr u32 ways = 4;
  u32 histograms[ways][symbol_values] = {};
  u32 i = 0;
  for (; i + ways <= count; i += ways) {
    for (u32 way = 0; way < ways; ++way) ++histograms[way][symbols[i + way]];
  }
  for (; i < count; ++i) ++histograms[0][symbols[i]];
  for (const auto& histogram : histograms) {
    for (u32 symbol = 0; symbol < symbol_values; ++symbol) counts[symbol] += histogram[symbol];
  }
}

void translate(const ByteTable& table, u8* column, u32 count, Lookahead /*lookahead*/) {
  for (u32 i = 0; i < count; ++i) column[i] = table[column[i]];
}

u32 add_escaped(u8* __restrict codes, u32 count, const u8* __restrict escaped) {
  u32 taken = 0;
  for (u32 i = 0; i < count; ++i) {
    const u32 escapes = codes[i] == escape ? 1 : 0;
    codes[i] = static_cast<u8>(codes[i] + escaped[taken] * escapes);
    taken += escapes;
  }
  return taken;
}

}  // namespace

const RankSteps portable_rank_steps = {count_symbols, translate, add_escaped};

}  // namespace venturi::codec::cpu
