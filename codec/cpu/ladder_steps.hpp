// The inner loops of the ladder code, in a version for each kind of processor. Symbols are columns
// with slack (see planes.hpp), and a word beyond the codes may be zeroed.
#pragma once

#include <array>

#include "codec/cpu/lookahead.hpp"
#include "codec/float_layout.hpp"

namespace venturi::codec::cpu {

using SymbolCounts = std::array<u32, symbol_values>;

struct LadderSteps {
  /// Adds to `counts`.
  void (*count_symbols)(const u8* symbols, u32 count, SymbolCounts& counts);

  /// Codes one level, and gathers the symbols that escape it at the front of `symbols`.
  void (*write_level)(const u8* named, u8* symbols, u32 count, u8* codes, Lookahead lookahead);

  /// Decodes one level into `symbols`, given those that escaped it. Returns how many it took.
  u32 (*read_level)(const LevelView& level, const u8* escaped, u8* symbols, Lookahead lookahead);
};

extern const LadderSteps portable_ladder_steps;
extern const LadderSteps avx2_ladder_steps;  ///< Only on x86-64.

}  // namespace venturi::codec::cpu
