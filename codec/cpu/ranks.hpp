// The rank codes on the CPU. `symbols` is always a column with slack (see planes.hpp).
#pragma once

#include "codec/cpu/rank_steps.hpp"
#include "codec/float_layout.hpp"

namespace venturi::codec::cpu {

/// Of any bytes, which need no slack.
SymbolCounts count_symbols(const u8* symbols, u32 count);

class RankWriter {
 public:
  /// Chooses the code. `symbols` becomes its working space.
  RankWriter(u8* symbols, u32 count);

  [[nodiscard]] const SymbolPlan& plan() const { return plan_; }

  /// Writes plan().bytes bytes.
  void write(u8* to, Lookahead lookahead);

 private:
  u8* symbols_;
  u32 count_;
  SymbolPlan plan_;
  u32 keys_[symbol_values];  ///< By rank.
};

/// Decodes the `bytes` at `from`, which are the rest of the header's payload.
Fault read_ranks(const FloatHeader& header, const u8* from, u32 bytes, u8* symbols,
                 Lookahead lookahead);

}  // namespace venturi::codec::cpu
