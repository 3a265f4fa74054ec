#include "codec/cpu/ladder.hpp"

#include <algorithm>

#include "codec/cpu/ladder_steps.hpp"
#include "codec/cpu/planes.hpp"
#include "codec/cpu/vectors.hpp"

namespace venturi::codec::cpu {
namespace {

const LadderSteps& steps() {
#ifdef VENTURI_AVX2
  if (uses_avx2()) return avx2_ladder_steps;
#endif
  return portable_ladder_steps;
}

}  // namespace

LadderPlan choose_ladder(const u8* symbols, u32 count) {
  SymbolCounts keys{};
  steps().count_symbols(symbols, count, keys);
  return vectorised([&] {
    u32 first = symbol_values;  // The symbols that occur lie between these.
    u32 last = 0;
    for (u32 symbol = 0; symbol < symbol_values; ++symbol) {
      const u32 used = std::min(keys[symbol], 1U);
      first = std::min(first, symbol | (used - 1));
      last = std::max(last, symbol * used);
      keys[symbol] = frequency_key(symbol, keys[symbol]);
    }
    u32 previous = ~0U;
    const auto greatest_left = [&](u32 begin, u32 end) {
      u32 gap = ~0U;  // Below the previous key. For those above it, it wraps around.
      for (size_t i = begin; i < end; ++i) gap = std::min(gap, previous - 1 - keys[i]);
      return previous - 1 - gap;
    };
    const auto next_key = [&] {
      const u32 key = greatest_left(first / 8 * 8, last / 8 * 8 + 8);
      return previous = key < previous && key >= frequency_key(0, 1)
                            ? key
                            : greatest_left(0, symbol_values);
    };
    LadderPlan plan{};
    plan_ladder(count, next_key, true, plan);
    return plan;
  });
}

void write_ladder(const LadderPlan& plan, u8* symbols, u32 count, u8* ladder, Lookahead lookahead) {
  u8* codes = ladder + LadderTable<u8>{ladder, plan.levels}.size();
  for (u32 level = 0; level < plan.levels; ++level) {
    plan.write_level(level, ladder);
    steps().write_level(plan.symbols[level], symbols, count, codes, lookahead);
    lookahead = {};
    codes += code_bytes(count);
    count = plan.escapes[level];
  }
  std::memcpy(codes, symbols, count);
}

Fault read_ladder(const u8* payload, const FloatLayout& layout, u8* symbols, Lookahead lookahead) {
  // The levels alternate between two columns, so that the first level lands in `symbols`.
  Column other;
  const u32 levels = layout.header.levels;
  u8* escaped = levels % 2 == 0 ? symbols : other.data();
  u8* decoded = levels % 2 == 0 ? other.data() : symbols;
  const u8* codes_end = payload + layout.tail_offset;
  std::memcpy(escaped, codes_end, layout.tail_count);
  for (u32 level = levels; level-- > 0;) {
    const LevelView view = view_level(payload, layout, level, codes_end);
    if (steps().read_level(view, escaped, decoded, level == 0 ? lookahead : Lookahead()) !=
        view.escapes)
      return Fault::bad_escape_count;
    codes_end = view.codes;
    std::swap(escaped, decoded);
  }
  return Fault::none;
}

}  // namespace venturi::codec::cpu
