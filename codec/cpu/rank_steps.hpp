// The loops of the rank codes that compilers do not vectorise, in a version for each kind of
// processor. They work on columns with slack (see planes.hpp).
#pragma once

#include <array>

#include "codec/cpu/lookahead.hpp"
#include "codec/rank_code.hpp"

namespace venturi::codec::cpu {

using SymbolCounts = std::array<u32, symbol_values>;
using ByteTable = std::array<u8, symbol_values>;

struct RankSteps {
  /// Adds to `counts`.
  void (*count_symbols)(const u8* symbols, u32 count, SymbolCounts& counts);

  /// Replaces each byte by its entry. It is quick where most of the table is zeros.
  void (*translate)(const ByteTable& table, u8* column, u32 count, Lookahead lookahead);

  /// Adds the next of `escaped` to each code that escapes. Returns how many it took.
  u32 (*add_escaped)(u8* codes, u32 count, const u8* escaped);
};

extern const RankSteps portable_rank_steps;
extern const RankSteps avx2_rank_steps;  ///< Only on x86-64.

}  // namespace venturi::codec::cpu
