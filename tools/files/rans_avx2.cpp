#include "codec/cpu/vectors.hpp"
#include "tools/files/rans_rounds.hpp"

#ifdef VENTURI_AVX2
#include <immintrin.h>

#include <bit>

// NOLINTBEGIN(portability-simd-intrinsics): other processors take the loops of rans.cpp.
namespace venturi::files::rans {
namespace {

constexpr u32 lanes = sizeof(__m256i) / sizeof(u32);
constexpr u32 vectors = round_bytes / lanes;

/// For each mask of lanes, a shuffle of a word a lane.
struct Shuffles {
  std::array<std::array<u16, lanes>, 1 << lanes> to_end;    ///< Those lanes' words, to the end.
  std::array<std::array<u16, lanes>, 1 << lanes> to_lanes;  ///< The first words, to those lanes.
};

constexpr Shuffles shuffles = [] {
  const auto word = [](u32 index) { return static_cast<u16>(0x0100 + 0x0202 * index); };
  Shuffles all{};
  for (u32 mask = 0; mask < all.to_end.size(); ++mask) {
    for (u32 lane = 0, rank = 0; lane < lanes; ++lane) {
      if ((mask >> lane & 1) == 0) continue;
      all.to_end.at(mask).at(lanes - std::popcount(mask) + rank) = word(lane);
      all.to_lanes.at(mask).at(lane) = word(rank++);
    }
  }
  return all;
}();

[[VENTURI_AVX2]] __m256i each_lane(u32 value) { return _mm256_set1_epi32(static_cast<int>(value)); }

[[VENTURI_AVX2]] u32 mask_of(__m256i chosen) {
  return static_cast<u32>(_mm256_movemask_ps(_mm256_castsi256_ps(chosen)));
}

[[VENTURI_AVX2]] __m256i look_up(const u32* table, __m256i indices) {
  return _mm256_i32gather_epi32(reinterpret_cast<const int*>(table), indices, sizeof(u32));
}

[[VENTURI_AVX2]] __m128i shuffled(__m128i words, const std::array<u16, lanes>& shuffle) {
  return _mm_shuffle_epi8(words, load<__m128i>(shuffle.data()));
}

/// It is below 2^19, so that of floats is off by one at most, however they round.
[[VENTURI_AVX2]] __m256i quotient_of(__m256i state, __m256i frequency) {
  const __m256i guess =
      _mm256_cvttps_epi32(_mm256_div_ps(_mm256_cvtepi32_ps(state), _mm256_cvtepi32_ps(frequency)));
  const __m256i rest = _mm256_sub_epi32(state, _mm256_mullo_epi32(guess, frequency));
  const __m256i steps_down =
      _mm256_add_epi32(_mm256_srai_epi32(rest, 31), _mm256_cmpgt_epi32(frequency, rest));
  return _mm256_add_epi32(_mm256_add_epi32(guess, each_lane(1)), steps_down);
}

[[VENTURI_AVX2]] __m256i encode_lanes(__m256i state, __m256i range, u8*& words) {
  const __m256i frequency = _mm256_and_si256(range, each_lane(slots - 1));
  const __m256i has_room = _mm256_cmpgt_epi32(_mm256_slli_epi32(frequency, full_shift), state);
  const u32 full = mask_of(has_room) ^ 0xFF;
  const __m256i low = _mm256_and_si256(state, each_lane(0xFFFF));
  const __m128i all =
      _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
  store(words - sizeof(all), shuffled(all, shuffles.to_end[full]));
  words -= sizeof(u16) * std::popcount(full);
  state = _mm256_blendv_epi8(_mm256_srli_epi32(state, word_bits), state, has_room);
  const __m256i gaps = _mm256_mullo_epi32(quotient_of(state, frequency),
                                          _mm256_sub_epi32(each_lane(slots), frequency));
  return _mm256_add_epi32(_mm256_add_epi32(state, _mm256_srli_epi32(range, slot_bits)), gaps);
}

[[VENTURI_AVX2]] __m256i decode_lanes(__m256i state, __m256i owner, const u8*& words) {
  const __m256i frequency = _mm256_and_si256(_mm256_srli_epi32(owner, 8), each_lane(slots - 1));
  state = _mm256_add_epi32(_mm256_mullo_epi32(_mm256_srli_epi32(state, slot_bits), frequency),
                           _mm256_srli_epi32(owner, 8 + slot_bits));
  const __m256i is_short = _mm256_cmpgt_epi32(each_lane(least_state), state);
  const u32 mask = mask_of(is_short);
  const __m256i next =
      _mm256_cvtepu16_epi32(shuffled(load<__m128i>(words), shuffles.to_lanes[mask]));
  words += sizeof(u16) * std::popcount(mask);
  return _mm256_blendv_epi8(state, _mm256_or_si256(_mm256_slli_epi32(state, word_bits), next),
                            is_short);
}

}  // namespace

[[VENTURI_AVX2]] u8* encode_rounds_avx2(std::span<const u8> bytes, const Ranges& ranges,
                                        States& states, u8* words) {
  __m256i own[vectors];
  std::memcpy(own, states.data(), sizeof(own));
  for (size_t end = bytes.size(); end > 0; end -= round_bytes) {
#pragma GCC unroll 4
    for (size_t back = 1; back <= vectors; ++back) {
      const __m256i next = _mm256_cvtepu8_epi32(_mm_loadu_si64(&bytes[end - back * lanes]));
      own[vectors - back] = encode_lanes(own[vectors - back], look_up(ranges.data(), next), words);
    }
  }
  std::memcpy(states.data(), own, sizeof(own));
  return words;
}

[[VENTURI_AVX2]] void decode_rounds_avx2(std::span<const u8>& words, const Owners& owners,
                                         States& states, std::span<u8>& bytes) {
  constexpr ptrdiff_t most_taken = round_bytes * sizeof(u16);
  __m256i own[vectors];
  std::memcpy(own, states.data(), sizeof(own));
  const u8* next = words.data();
  const u8* const end = next + words.size();
  std::span<u8> rest = bytes;
  for (; rest.size() >= round_bytes && end - next >= most_taken; rest = rest.subspan(round_bytes)) {
    // The look-ups come first, so that they overlap.
    __m256i found[vectors];
#pragma GCC unroll 4
    for (u32 v = 0; v < vectors; ++v)
      found[v] = look_up(owners.data(), _mm256_and_si256(own[v], each_lane(slots - 1)));
#pragma GCC unroll 4
    for (u32 v = 0; v < vectors; ++v) {
      own[v] = decode_lanes(own[v], found[v], next);
      found[v] = _mm256_and_si256(found[v], each_lane(0xFF));
    }
    const __m256i packed = _mm256_packus_epi16(_mm256_packus_epi32(found[0], found[1]),
                                               _mm256_packus_epi32(found[2], found[3]));
    _mm256_storeu_si256(
        reinterpret_cast<__m256i*>(rest.data()),
        _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }
  std::memcpy(states.data(), own, sizeof(own));
  words = {next, end};
  bytes = rest;
}

}  // namespace venturi::files::rans
// NOLINTEND(portability-simd-intrinsics)

#endif
