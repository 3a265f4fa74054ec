#include "codec/cpu/ladder_steps.hpp"
#include "codec/cpu/vectors.hpp"

#ifdef VENTURI_AVX2
#include <immintrin.h>

#include <algorithm>
#include <bit>

// NOLINTBEGIN(portability-simd-intrinsics): ladder_portable.cpp is for other processors.
namespace venturi::codec::cpu {
namespace {

constexpr u32 vector_bytes = sizeof(__m256i);
/// Escapes move in groups of so many symbols, with one byte shuffle.
constexpr u32 group = 8;

/// For each mask of a group, the shuffle that gathers its chosen bytes, or that spreads them again.
constexpr std::array<u64, 256> make_shuffles(bool gathers) {
  std::array<u64, 256> shuffles{};
  for (u32 mask = 0; mask < shuffles.size(); ++mask) {
    u64 shuffle = 0x8080808080808080;  // Zeros.
    for (u32 place = 0, rank = 0; place < group; ++place) {
      if ((mask >> place & 1) == 0) continue;
      shuffle ^= u64{0x80 | (gathers ? place : rank)} << (8 * (gathers ? rank : place));
      ++rank;
    }
    shuffles.at(mask) = shuffle;
  }
  return shuffles;
}

constexpr std::array<u64, 256> gathering = make_shuffles(true);
constexpr std::array<u64, 256> spreading = make_shuffles(false);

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

/// So many symbols, up to the greatest, are counted in vectors.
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

/// Counts at most 255 whole vectors of symbols, of which none is above the crowd from `lowest` on.
[[VENTURI_AVX2]] void count_crowd(const u8* symbols, u32 count, u32 lowest, SymbolCounts& counts) {
  constexpr u32 run = 15 * vector_bytes;  // Half a byte counts no further.
  __m256i tallies[crowd] = {};
  for (u32 start = 0; start < count; start += run) {
    __m256i pairs[crowd / 2] = {};
    for (u32 i = start; i < std::min(start + run, count); i += vector_bytes) {
      const __m256i vector = load_vector(symbols + i);
      // All ones for a symbol below the crowd, for which a table gives 0.
      const __m256i below =
          _mm256_cmpgt_epi8(each_byte(lowest ^ 0x80), _mm256_xor_si256(vector, each_byte(0x80)));
      const __m256i place = _mm256_or_si256(_mm256_sub_epi8(vector, each_byte(lowest)), below);
      for (u32 p = 0; p < crowd / 2; ++p) {
        pairs[p] = _mm256_add_epi8(pairs[p],
                                   _mm256_shuffle_epi8(load_vector(pair_tables[p].data()), place));
      }
      for (u32 others = top_bits(below); others != 0; others &= others - 1) {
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

/// Exponents crowd just below their greatest, so few have to be counted one by one.
[[VENTURI_AVX2]] void count_symbols(const u8* symbols, u32 count, SymbolCounts& counts) {
  while (count >= vector_bytes) {
    const u32 whole = std::min(count / vector_bytes, 128U) * vector_bytes;
    u8 highest = crowd - 1;
    for (u32 i = 0; i < whole; ++i) highest = std::max(highest, symbols[i]);
    count_crowd(symbols, whole, highest - (crowd - 1), counts);
    symbols += whole;
    count -= whole;
  }
  for (u32 i = 0; i < count; ++i) ++counts[symbols[i]];
}

[[VENTURI_AVX2]] void write_level(const u8* named, u8* symbols, u32 count, u8* codes,
                                  Lookahead lookahead) {
  std::memset(symbols + count, named[0], vector_bytes);  // Code 0, as padding must be.
  const __m256i first = each_byte(named[0]);
  const __m256i second = each_byte(named[1]);
  const __m256i third = each_byte(named[2]);
  u8* escaped = symbols;
  for (u32 i = 0; i < count; i += vector_bytes) {
    lookahead.step();
    const __m256i vector = load_vector(symbols + i);
    const __m256i is_first = _mm256_cmpeq_epi8(vector, first);
    const __m256i below_two = _mm256_or_si256(is_first, _mm256_cmpeq_epi8(vector, second));
    const __m256i even = _mm256_or_si256(is_first, _mm256_cmpeq_epi8(vector, third));
    const __m256i code = _mm256_or_si256(_mm256_andnot_si256(even, each_byte(1)),
                                         _mm256_andnot_si256(below_two, each_byte(2)));
    // Two weighted sums put four codes in the lowest byte of each word.
    const __m256i quads = _mm256_madd_epi16(_mm256_maddubs_epi16(code, _mm256_set1_epi16(0x0401)),
                                            _mm256_set1_epi32(0x00100001));
    const __m256i packed = _mm256_shuffle_epi8(quads, _mm256_set1_epi32(0x0C080400));
    _mm_storeu_si64(codes + i / 4, _mm_unpacklo_epi32(_mm256_castsi256_si128(packed),
                                                      _mm256_extracti128_si256(packed, 1)));
    const u32 escapes = ~top_bits(_mm256_or_si256(even, below_two));
    for (u32 g = 0; g < vector_bytes; g += group) {
      const u32 mask = escapes >> g & 0xFF;
      _mm_storeu_si64(escaped, shuffled_group(symbols + i + g, gathering[mask]));
      escaped += std::popcount(mask);
    }
  }
}

[[VENTURI_AVX2]] u32 read_level(const LevelView& level, const u8* escaped, u8* symbols,
                                Lookahead lookahead) {
  // A code is looked up as it lies in its half of a byte: as 0 to 3, or as four times that.
  const u8* const n = level.symbols;
  const u8 table[16] = {n[0], n[1], n[2], 0, n[1], 0, 0, 0, n[2]};
  const __m256i named = _mm256_broadcastsi128_si256(load<__m128i>(table));
  const __m256i byte_of_code = _mm256_setr_epi64x(0x0101010100000000, 0x0303030302020202,
                                                  0x0505050504040404, 0x0707070706060606);
  const __m256i bits_of_code = _mm256_set1_epi32(static_cast<int>(0xC0300C03));
  const u8* next = escaped;
  const u32 count = level.count;
  const u8* const all_codes = level.codes;
  for (u32 i = 0; i < count; i += vector_bytes) {
    lookahead.step();
    u64 word =
        count - i > codes_per_word ? load<u64>(all_codes + i / 4) : load<u32>(all_codes + i / 4);
    if (count - i < vector_bytes) word &= (u64{1} << 2 * (count - i)) - 1;
    const __m256i codes = _mm256_and_si256(
        _mm256_shuffle_epi8(_mm256_set1_epi64x(static_cast<long long>(word)), byte_of_code),
        bits_of_code);
    const u32 escapes = top_bits(_mm256_cmpeq_epi8(codes, bits_of_code));
    __m128i groups[vector_bytes / group];
    for (u32 g = 0; g < vector_bytes / group; ++g) {
      const u32 mask = escapes >> (group * g) & 0xFF;
      groups[g] = shuffled_group(next, spreading[mask]);
      next += std::popcount(mask);
    }
    const __m256i spread = _mm256_setr_m128i(_mm_unpacklo_epi64(groups[0], groups[1]),
                                             _mm_unpacklo_epi64(groups[2], groups[3]));
    const __m256i halves =
        _mm256_and_si256(_mm256_or_si256(codes, _mm256_srli_epi16(codes, 4)), each_byte(0x0F));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(symbols + i),
                        _mm256_or_si256(spread, _mm256_shuffle_epi8(named, halves)));
  }
  return static_cast<u32>(next - escaped);
}

}  // namespace

const LadderSteps avx2_ladder_steps = {count_symbols, write_level, read_level};

}  // namespace venturi::codec::cpu
// NOLINTEND(portability-simd-intrinsics)

#endif
