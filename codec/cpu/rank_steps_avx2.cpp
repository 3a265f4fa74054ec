#include "codec/cpu/rank_steps.hpp"
#include "codec/cpu/vectors.hpp"

#ifdef VENTURI_AVX2
#include <immintrin.h>

#include <algorithm>
#include <bit>

// NOLINTBEGIN(portability-simd-intrinsics): other processors have a file of their own.
namespace venturi::codec::cpu {
namespace {

constexpr u32 vector_bytes = sizeof(__m256i);
/// Escapes move in groups of so many symbols, with one byte shuffle.
constexpr u32 group = 8;

/// For each mask of a group, the shuffle that spreads bytes to its chosen places.
constexpr auto spreading = [] {
  std::array<u64, 256> shuffles{};
  for (u32 mask = 0; mask < shuffles.size(); ++mask) {
    for (u32 place = 0, rank = 0; place < group; ++place) {
      shuffles.at(mask) |= u64{(mask >> place & 1) != 0 ? rank++ : 0x80} << (8 * place);
    }
  }
  return shuffles;
}();

[[VENTURI_AVX2]] __m256i load_vector(const u8* from) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
}

[[VENTURI_AVX2]] __m256i each_byte(u32 byte) { return _mm256_set1_epi8(static_cast<char>(byte)); }

[[VENTURI_AVX2]] u32 top_bits(__m256i bytes) {
  return static_cast<u32>(_mm256_movemask_epi8(bytes));
}

[[VENTURI_AVX2]] __m128i shuffled_group(const u8* from, const u64& shuffle) {
  return _mm_shuffle_epi8(_mm_loadu_si64(from), _mm_loadu_si64(&shuffle));
}

[[VENTURI_AVX2]] u32 sum_of_bytes(__m256i bytes) {
  const __m256i sums = _mm256_sad_epu8(bytes, _mm256_setzero_si256());
  const __m128i halves =
      _mm_add_epi64(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
  return static_cast<u32>(_mm_cvtsi128_si32(halves) + _mm_extract_epi32(halves, 2));
}

[[VENTURI_AVX2]] u32 least_byte(__m256i bytes) {
  const __m128i half =
      _mm_min_epu8(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1));
  return static_cast<u8>(
      _mm_cvtsi128_si32(_mm_minpos_epu16(_mm_min_epu8(half, _mm_srli_epi16(half, 8)))));
}

/// So many neighbouring symbols are counted in vectors.
constexpr u32 crowd = 12;

/// For each two symbols of the crowd, a table that gives 1 in one half of a byte or in the other.
constexpr auto pair_tables = [] {
  std::array<std::array<u8, vector_bytes>, crowd / 2> tables{};
  for (size_t i = 0; i < tables.size() * vector_bytes; ++i) {
    const size_t place = i % 16;
    tables.at(i / vector_bytes).at(i % vector_bytes) =
        place / 2 == i / vector_bytes ? 1 << (4 * (place % 2)) : 0;
  }
  return tables;
}();

/// All ones for each symbol that is.
[[VENTURI_AVX2]] __m256i outside_crowd(__m256i symbols, u32 lowest) {
  const __m256i offset = _mm256_sub_epi8(symbols, each_byte(lowest));
  return _mm256_cmpeq_epi8(_mm256_max_epu8(offset, each_byte(crowd)), offset);
}

/// Counts at most 255 whole vectors of symbols, with the crowd from `lowest` on.
[[VENTURI_AVX2]] void count_crowd(const u8* symbols, u32 count, u32 lowest, SymbolCounts& counts) {
  constexpr u32 run = 15 * vector_bytes;  // Half a byte counts no further.
  __m256i tallies[crowd] = {};
  for (u32 start = 0; start < count; start += run) {
    __m256i pairs[crowd / 2] = {};
    for (u32 i = start; i < std::min(start + run, count); i += vector_bytes) {
      const __m256i vector = load_vector(symbols + i);
      const __m256i outside = outside_crowd(vector, lowest);
      // A table gives 0 for all ones.
      const __m256i place = _mm256_or_si256(_mm256_sub_epi8(vector, each_byte(lowest)), outside);
      for (u32 p = 0; p < crowd / 2; ++p) {
        pairs[p] = _mm256_add_epi8(pairs[p],
                                   _mm256_shuffle_epi8(load_vector(pair_tables[p].data()), place));
      }
      for (u32 others = top_bits(outside); others != 0; others &= others - 1) {
        ++counts[symbols[i + std::countr_zero(others)]];
      }
    }
    for (u32 s = 0; s < crowd; ++s) {
      const __m256i half = s % 2 == 0 ? pairs[s / 2] : _mm256_srli_epi16(pairs[s / 2], 4);
      tallies[s] = _mm256_add_epi8(tallies[s], _mm256_and_si256(half, each_byte(0x0F)));
    }
  }
  for (u32 s = 0; s < crowd; ++s) counts[lowest + s] += sum_of_bytes(tallies[s]);
}

/// Near the greatest of whole vectors of symbols, but for a few strays.
[[VENTURI_AVX2]] u32 top_of_crowd(const u8* symbols, u32 count) {
  __m256i lanes = each_byte(crowd - 1);
  for (u32 i = 0; i < count; i += vector_bytes)
    lanes = _mm256_max_epu8(lanes, load_vector(symbols + i));
  const u32 highest = 0xFF - least_byte(_mm256_xor_si256(lanes, each_byte(0xFF)));
  return std::min(highest, least_byte(lanes) + crowd / 3);
}

/// Exponents crowd just below their greatest, so few have to be counted one by one.
[[VENTURI_AVX2]] void count_in_vectors(const u8* symbols, u32 count, SymbolCounts& counts) {
  while (count >= vector_bytes) {
    const u32 whole = std::min(count / vector_bytes, 128U) * vector_bytes;
    const u32 lowest = top_of_crowd(symbols, whole) - (crowd - 1);
    // Integers and mantissas do not.
    if (std::popcount(top_bits(outside_crowd(load_vector(symbols), lowest))) >
        int{vector_bytes / 3})
      break;
    count_crowd(symbols, whole, lowest, counts);
    symbols += whole;
    count -= whole;
  }
  if (count > 4 * symbol_values) return portable_rank_steps.count_symbols(symbols, count, counts);
  for (u32 i = 0; i < count; ++i) ++counts[symbols[i]];
}

/// Looks up only the rows of 16 entries that are not all zeros.
[[VENTURI_AVX2]] void translate(const ByteTable& table, u8* column, u32 count,
                                Lookahead lookahead) {
  constexpr u32 row_bytes = sizeof(__m128i);
  struct Row {
    __m256i entries;
    __m256i first;
  } rows[symbol_values / row_bytes];
  const Row* end = rows;
  for (u32 first = 0; first < symbol_values; first += row_bytes) {
    const auto entries = load<__m128i>(&table[first]);
    rows[end - rows] = {_mm256_broadcastsi128_si256(entries), each_byte(first)};
    end += _mm_testz_si128(entries, entries) == 0 ? 1 : 0;
  }
  for (u32 i = 0; i < count; i += 2 * vector_bytes) {
    lookahead.step();
    lookahead.step();
    const __m256i bytes[] = {load_vector(column + i), load_vector(column + i + vector_bytes)};
    __m256i found[2] = {};
    for (const Row* row = rows; row != end; ++row) {
      for (u32 v = 0; v < 2; ++v) {
        // The top bit, for which a shuffle gives 0, is set for the bytes of other rows.
        const __m256i place =
            _mm256_adds_epu8(_mm256_xor_si256(bytes[v], row->first), each_byte(0x80 - row_bytes));
        found[v] = _mm256_or_si256(found[v], _mm256_shuffle_epi8(row->entries, place));
      }
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(column + i), found[0]);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(column + i + vector_bytes), found[1]);
  }
}

[[VENTURI_AVX2]] u32 add_escaped(u8* codes, u32 count, const u8* escaped) {
  const u8* next = escaped;
  for (u32 i = 0; i < count; i += vector_bytes) {
    const __m256i vector = load_vector(codes + i);
    const u32 escapes = _bzhi_u32(top_bits(_mm256_cmpeq_epi8(vector, each_byte(escape))),
                                  std::min(count - i, vector_bytes));
    __m128i groups[vector_bytes / group];
    for (u32 g = 0; g < vector_bytes / group; ++g) {
      const u32 mask = escapes >> (group * g) & 0xFF;
      groups[g] = shuffled_group(next, spreading[mask]);
      next += std::popcount(mask);
    }
    const __m256i spread = _mm256_setr_m128i(_mm_unpacklo_epi64(groups[0], groups[1]),
                                             _mm_unpacklo_epi64(groups[2], groups[3]));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(codes + i), _mm256_add_epi8(vector, spread));
  }
  return static_cast<u32>(next - escaped);
}

}  // namespace

const RankSteps avx2_rank_steps = {count_in_vectors, translate, add_escaped};

}  // namespace venturi::codec::cpu
// NOLINTEND(portability-simd-intrinsics)

#endif
