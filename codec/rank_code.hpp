// The codes of a float tile's symbols. A table lists the symbols by falling frequency, and each is
// coded by its *rank* there, in two parts: a few *fixed* bits, and a number in *unary*.
//
// The parts lie apart, so a decoder's threads need no stored offsets: counting the ones of the
// unary part tells each where to start.
#pragma once

#include "base/portable.hpp"

namespace venturi::codec {

inline constexpr u32 symbol_values = 256;
/// The fixed bits of so many symbols make a *unit*, in which its two halves take turns.
inline constexpr u32 unit_symbols = 16;
inline constexpr u32 unary_values = 32;

enum class SymbolCode : u8 {
  ladder,    ///< See stages/ladder.hpp. Encoders write only that of no levels: a byte a symbol.
  escaping,  ///< Two fixed bits. They are the rank, or 3, which *escapes* to the rest in unary.
  rice0,     ///< A Rice code: the rank's lowest bits are fixed, and the others in unary.
  rice1,
  rice2,
};

inline constexpr u32 escape = 3;

/// Any SymbolCode but the ladder.
struct RankCode {
  static constexpr u32 count = 4;
  static constexpr u32 most_ranks = unary_values << 2;

  SymbolCode code;

  static VENTURI_SHARED constexpr RankCode numbered(u32 index) {
    return {static_cast<SymbolCode>(index + 1)};
  }

  [[nodiscard]] VENTURI_SHARED constexpr bool escapes() const {
    return code == SymbolCode::escaping;
  }

  [[nodiscard]] VENTURI_SHARED constexpr u32 fixed_bits() const {
    return escapes() ? 2 : static_cast<u32>(code) - static_cast<u32>(SymbolCode::rice0);
  }

  [[nodiscard]] VENTURI_SHARED constexpr u32 fixed_part(u32 rank) const {
    return escapes() ? (rank < escape ? rank : escape) : rank & ((1U << fixed_bits()) - 1);
  }

  /// The zeros, and the one that ends them.
  [[nodiscard]] VENTURI_SHARED constexpr u32 unary_bits(u32 rank) const {
    return escapes() ? (rank < escape ? 0 : rank - escape + 1) : (rank >> fixed_bits()) + 1;
  }

  /// Of a symbol that has a unary part.
  [[nodiscard]] VENTURI_SHARED constexpr u32 rank_of(u32 fixed, u32 zeros) const {
    return escapes() ? escape + zeros : zeros << fixed_bits() | fixed;
  }

  /// Of all the units. The table follows them, and then the unary parts.
  [[nodiscard]] VENTURI_SHARED constexpr u32 fixed_bytes(u32 symbols) const {
    return round_up(ceil_div(symbols, unit_symbols) * fixed_bits() * (unit_symbols / 8), 4U);
  }
};

/// Orders symbols by frequency, and equally frequent ones by value.
VENTURI_SHARED constexpr u32 frequency_key(u32 symbol, u32 occurrences) {
  return occurrences << 8 | symbol;
}

struct SymbolPlan {
  u32 bytes;
  u8 listed;  ///< The symbols in the table.
  SymbolCode code;
};

/// Finds the shortest code from the frequency of each rank.
struct RankTally {
  u32 unary_bits[RankCode::count] = {};

  VENTURI_SHARED void add(u32 rank, u32 occurrences) {
    for (u32 i = 0; i < RankCode::count; ++i) {
      unary_bits[i] += occurrences * RankCode::numbered(i).unary_bits(rank);
    }
  }

  [[nodiscard]] VENTURI_SHARED SymbolPlan choose(u32 symbols, u32 listed) const {
    SymbolPlan best{symbols, 0, SymbolCode::ladder};
    for (u32 i = 0; i < RankCode::count; ++i) {
      const RankCode code = RankCode::numbered(i);
      const u32 bytes = code.fixed_bytes(symbols) + listed + ceil_div(unary_bits[i], 8U);
      // The longest unary part is left unused, since a GPU shifts by less than a word.
      if (listed <= code.rank_of(0, unary_values - 1) && bytes < best.bytes) {
        best = {bytes, static_cast<u8>(listed), code.code};
      }
    }
    return best;
  }
};

}  // namespace venturi::codec
