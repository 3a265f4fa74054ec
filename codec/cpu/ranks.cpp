#include "codec/cpu/ranks.hpp"

#include <algorithm>
#include <bit>
#include <functional>

#include "codec/cpu/planes.hpp"
#include "codec/cpu/vectors.hpp"

namespace venturi::codec::cpu {
namespace {

const RankSteps& steps() {
#ifdef VENTURI_AVX2
  if (uses_avx2()) return avx2_rank_steps;
#endif
  return portable_rank_steps;
}

constexpr u64 in_each(u64 value, u32 lane_bits) {
  return value * (~u64{0} / ((u64{1} << lane_bits) - 1));
}

/// A symbol's *entry* has the length of its unary part above its fixed part.
constexpr u32 length_shift = 2;

/// A Unit holds the fixed parts of 16 symbols.
template <class Unit>
constexpr u32 bits_in = 8 * sizeof(Unit) / unit_symbols;

template <class Unit>
void pack_units(const u8* __restrict entries, u32 count, u8* __restrict units) {
  constexpr u32 bits = bits_in<Unit>;
  constexpr u64 mask = in_each((1U << bits) - 1, 8);
  for (size_t unit = 0; unit < ceil_div(count, unit_symbols); ++unit) {
    const u8* const own = entries + unit * unit_symbols;
    u64 word = (load<u64>(own) & mask) | (load<u64>(own + 8) & mask) << bits;
    word = (word | word >> (8 - 2 * bits)) & in_each((1U << 4 * bits) - 1, 16);
    word = (word | word >> (16 - 4 * bits)) & in_each((1U << 8 * bits) - 1, 32);
    store(units + unit * sizeof(Unit), static_cast<Unit>(word | word >> (32 - 8 * bits)));
  }
}

/// Sets each byte of the column to `combine(its 8 bytes so far, their fixed parts)`.
template <class Unit, class Combine>
void unpack_units(const u8* __restrict units, u32 count, u8* __restrict column, Combine combine) {
  constexpr u32 bits = bits_in<Unit>;
  constexpr u64 mask = in_each((1U << bits) - 1, 8);
  for (size_t unit = 0; unit < ceil_div(count, unit_symbols); ++unit) {
    u64 word = load<Unit>(units + unit * sizeof(Unit));
    word = (word | word << (32 - 8 * bits)) & in_each((1U << 8 * bits) - 1, 32);
    word = (word | word << (16 - 4 * bits)) & in_each((1U << 4 * bits) - 1, 16);
    word |= word << (8 - 2 * bits);
    u8* const own = column + unit * unit_symbols;
    store(own, combine(own, word & mask));
    store(own + 8, combine(own + 8, word >> bits & mask));
  }
}

/// Appends bits to memory, and overwrites a word beyond them.
class BitAppender {
 public:
  static constexpr u32 most_bits = 56;

  explicit BitAppender(u8* to) : to_(to) {}

  void put(u64 bits, u64 length) {
    word_ |= bits << filled_;
    filled_ += length;
    store(to_, word_);
    to_ += filled_ / 8;
    word_ >>= filled_ / 8 * 8;
    filled_ %= 8;
  }

 private:
  u8* to_;
  u64 word_ = 0;
  u64 filled_ = 0;
};

/// Joins the unary parts of four symbols at a time in vectors, and then those of a unit.
void write_unary_parts(const u8* __restrict entries, u32 count, u8* __restrict to) {
  constexpr u32 most_quads = tile_bytes / 4;
  const size_t quads = round_up(count, unit_symbols) / 4;
  u32 bits[most_quads];
  u32 lengths[most_quads];  // Too many for a unit, if they are for a word.
  for (size_t quad = 0; quad < quads; ++quad) {
    u32 ends = load<u32>(entries + 4 * quad) >> length_shift & 0x1F1F1F1F;
    ends += ends << 8;
    ends += ends << 16;
    const auto one_at = [&](u32 i) { return 1U << (ends >> (8 * i) & 31); };
    bits[quad] = (one_at(0) | one_at(1) | one_at(2) | one_at(3)) >> 1;
    lengths[quad] = ends >> 24 | ends >> 29 << 6;
  }
  BitAppender appender(to);
  for (size_t first = 0; first < quads; first += 4) {
    u64 joined = 0;
    u64 length = 0;
    for (size_t quad = first; quad < first + 4; ++quad) {
      // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the units are whole.
      joined |= u64{bits[quad]} << length % 64;
      length += lengths[quad];
    }
    if (length <= BitAppender::most_bits) [[likely]] {
      appender.put(joined, length);
      continue;
    }
    for (size_t i = 4 * first; i < 4 * first + unit_symbols; ++i) {
      length = entries[i] >> length_shift;
      appender.put(u64{1} << length >> 1, length);
    }
  }
}

/// What a byte of unary parts holds.
struct UnaryByte {
  u64 zeros;  ///< Before each of its ones, a byte each.
  u16 ones;
  u16 last_zeros;  ///< After those.
  u32 has_ones;    ///< All ones, or 0.
};

constexpr auto unary_bytes = [] {
  std::array<UnaryByte, 256> table{};
  for (u32 byte = 0; byte < table.size(); ++byte) {
    UnaryByte& own = table.at(byte);
    for (u32 rest = byte; rest != 0; rest >>= std::countr_zero(rest) + 1) {
      own.zeros |= static_cast<u64>(std::countr_zero(rest)) << (8 * own.ones++);
      own.has_ones = ~0U;
    }
    own.last_zeros = static_cast<u16>(std::countl_zero(static_cast<u8>(byte)));
  }
  return table;
}();

/// Returns how many parts there are, or more than `most` if they are more or one is too long.
u32 read_unary_parts(const u8* __restrict from, u32 bytes, u32 most, u8* __restrict values) {
  u32 count = 0;
  u32 pending = 0;  // Zeros.
  u32 firsts = 0;
  for (size_t i = 0; i < bytes && count <= most; ++i) {
    const UnaryByte& byte = unary_bytes[from[i]];
    store(values + count, byte.zeros + pending);
    firsts |= (static_cast<u8>(byte.zeros) + pending) & byte.has_ones;
    count += byte.ones;
    pending = (pending & ~byte.has_ones) + byte.last_zeros;
  }
  return firsts < unary_values ? count : most + 1;
}

}  // namespace

SymbolCounts count_symbols(const u8* symbols, u32 count) {
  SymbolCounts counts{};
  steps().count_symbols(symbols, count, counts);
  return counts;
}

RankWriter::RankWriter(u8* symbols, u32 count) : symbols_(symbols), count_(count) {
  const SymbolCounts counts = count_symbols(symbols, count);
  u32 listed = 0;
  for (u32 first = 0; first < symbol_values; first += 8) {
    u32 any = 0;
    for (u32 i = 0; i < 8; ++i) any |= counts[first + i];
    for (u32 symbol = first; any != 0 && symbol < first + 8; ++symbol) {
      keys_[listed] = frequency_key(symbol, counts[symbol]);
      listed += counts[symbol] != 0 ? 1 : 0;
    }
  }
  std::sort(keys_, keys_ + listed, std::greater());
  RankTally tally;
  for (u32 rank = 0; rank < listed; ++rank) tally.add(rank, keys_[rank] >> 8);
  plan_ = tally.choose(count, listed);
}

void RankWriter::write(u8* to, Lookahead lookahead) {
  if (plan_.code == SymbolCode::ladder) {
    std::memcpy(to, symbols_, count_);
    return;
  }
  const RankCode code{plan_.code};
  u8* const table = to + code.fixed_bytes(count_);
  ByteTable entries{};
  for (u32 rank = 0; rank < plan_.listed; ++rank) {
    table[rank] = static_cast<u8>(keys_[rank]);
    entries[table[rank]] =
        static_cast<u8>(code.unary_bits(rank) << length_shift | code.fixed_part(rank));
  }
  steps().translate(entries, symbols_, count_, lookahead);
  std::memset(symbols_ + count_, 0, 2 * unit_symbols);
  Column unary;
  vectorised([&] {
    if (code.fixed_bits() == 1) pack_units<u16>(symbols_, round_up(count_, 2 * unit_symbols), to);
    if (code.fixed_bits() == 2) pack_units<u32>(symbols_, count_, to);
    write_unary_parts(symbols_, count_, unary.data());
  });
  std::memcpy(table + plan_.listed, unary.data(),
              plan_.bytes - code.fixed_bytes(count_) - plan_.listed);
}

Fault read_ranks(const FloatHeader& header, const u8* from, u32 bytes, u8* symbols,
                 Lookahead lookahead) {
  const RankCode code{header.code};
  const u32 count = header.kept;
  const u32 whole_units = round_up(count, unit_symbols);
  const u32 unary_start = code.fixed_bytes(count) + header.listed;
  if (unary_start > bytes) return Fault::bad_tile_size;
  const bool valid = vectorised([&] {
    Column escaped;
    u8* const values = code.escapes() ? escaped.data() : symbols;
    const u32 parts =
        read_unary_parts(from + unary_start, bytes - unary_start, whole_units, values);
    if (parts > whole_units) return false;
    std::memset(values + parts, 0, unit_symbols);
    if (code.escapes()) {
      unpack_units<u32>(from, count, symbols, [](const u8*, u64 fixed) { return fixed; });
      return steps().add_escaped(symbols, whole_units, values) == parts;
    }
    if (code.fixed_bits() == 1) {
      unpack_units<u16>(from, count, symbols,
                        [](const u8* high, u64 fixed) { return load<u64>(high) << 1 | fixed; });
    } else if (code.fixed_bits() == 2) {
      unpack_units<u32>(from, count, symbols,
                        [](const u8* high, u64 fixed) { return load<u64>(high) << 2 | fixed; });
    }
    return parts == count;
  });
  if (!valid) return Fault::bad_exponent_code;
  ByteTable table{};
  std::memcpy(table.data(), from + code.fixed_bytes(count), header.listed);
  steps().translate(table, symbols, count, lookahead);
  return Fault::none;
}

}  // namespace venturi::codec::cpu
