// A team on the CPU, whose threads take turns. See codec/team.hpp.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <numeric>
#include <ranges>
#include <utility>

#include "codec/team_shape.hpp"
#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace venturi::codec::cpu {

template <class T>
using Each = std::array<T, team_threads>;

class Team {
 public:
  using Buffer = std::array<u8, tile_bytes + scratch_slack>;
  using Histogram = std::array<u32, histogram_bins>;

  /// The arrays are apart, so that a sanitizer sees an access beyond any of them.
  Team(Buffer& tile, Buffer& payload, Histogram& histogram)
      : scratch{tile.data(), payload.data(), histogram.data()} {}

  const struct {
    u8* tile;
    u8* payload;
    u32* histogram;
  } scratch;

  static auto threads() { return std::views::iota(0U, team_threads); }

  /// A test in each turn of a loop would often be mispredicted.
  template <class T>
  static auto threads_with(const Each<T>& values) {
    struct {
      Each<u8> threads;
      size_t count = 0;

      [[nodiscard]] const u8* begin() const { return threads.data(); }
      [[nodiscard]] const u8* end() const { return threads.data() + count; }
    } list;
    size_t count = 0;
    for (const u32 t : threads()) {
      list.threads[count] = static_cast<u8>(t);
      count += values[t] != 0 ? 1 : 0;
    }
    list.count = count;
    return list;
  }

  static auto first_warp() { return std::views::iota(0U, warp_threads); }
  static bool in_first_warp() { return true; }

  void sync() const {}
  void sync_warp() const {}

  u32 sum(const Each<u32>& values) const { return std::reduce(values.begin(), values.end()); }
  void post_sum(u32 slot, const Each<u32>& values) const { scratch.histogram[slot] = sum(values); }
  u32 posted_sum(u32 slot) const { return scratch.histogram[slot]; }

  template <class T>
  T maximum(const Each<T>& values) const {
    return std::ranges::max(values);
  }

  template <class T>
  T bitwise_or(const Each<T>& values) const {
    return std::reduce(values.begin(), values.end(), T{0}, std::bit_or());
  }

  template <class T>
  T scan(Each<T>& values) const {
    T total = 0;
    for (T& value : values) value = std::exchange(total, total + value);
    return total;
  }

  u32 scan_max(Each<u32>& values) const {
    u32 total = 0;
    for (u32& value : values) value = std::exchange(total, std::max(total, value));
    return total;
  }
};

/// Calls `body` with a new team.
template <class Body>
auto with_team(Body body) {
  alignas(64) Team::Buffer tile;
  alignas(64) Team::Buffer payload;
  alignas(64) Team::Histogram histogram;
  Team team(tile, payload, histogram);
  return body(team);
}

template <class T>
T read(const u8* from) {
  return load<T>(from);
}

template <class T>
void write(u8* to, const T& value) {
  store(to, value);
}

template <class Word>
class Share {
 public:
  static constexpr u32 size = share_bytes / sizeof(Word);

  void load(const u8* tile, u32 thread) {
    std::memcpy(words_, tile + thread * share_bytes, share_bytes);
  }
  void store(u8* tile, u32 thread) const {
    std::memcpy(tile + thread * share_bytes, words_, share_bytes);
  }
  [[nodiscard]] Wide<Word> get(u32 index) const { return words_[index]; }
  void set(u32 index, Wide<Word> value) { words_[index] = static_cast<Word>(value); }

 private:
  Word words_[size];
};

/// A bit for each element of a thread's share that differs between two tiles.
template <class Word>
u64 differences(const u8* one, const u8* other, u32 thread) {
  const size_t start = size_t{thread} * share_bytes;
  u8 flags[Share<Word>::size];  // A byte each lets the compiler compare whole vectors.
  for (size_t i = 0; i < sizeof(flags); ++i) {
    const size_t offset = start + i * sizeof(Word);
    flags[i] = load<Word>(one + offset) != load<Word>(other + offset) ? 0xFF : 0;
  }
  u64 mask = 0;
  u32 i = 0;
#ifdef __SSE2__
  for (; i + sizeof(__m128i) <= sizeof(flags); i += sizeof(__m128i))
    mask |= static_cast<u64>(_mm_movemask_epi8(load<__m128i>(flags + i))) << i;
#endif
  for (; i < sizeof(flags); i += sizeof(u64))
    mask |= (load<u64>(flags + i) & 0x8040201008040201) * 0x0101010101010101 >> 56 << i;
  return mask;
}

inline void atomic_add(u32* word, u32 value) { *word += value; }
inline void atomic_or(u8* word, u32 value) { store(word, load<u32>(word) | value); }
inline void atomic_max(u8* word, u32 value) { store(word, std::max(load<u32>(word), value)); }

inline u32 bit_length(u32 value) { return static_cast<u32>(std::bit_width(value)); }
inline u32 bit_length(u64 value) { return static_cast<u32>(std::bit_width(value)); }
inline u32 count_ones(u32 value) { return static_cast<u32>(std::popcount(value)); }
inline u32 count_ones(u64 value) { return static_cast<u32>(std::popcount(value)); }

/// The sum of the absolute differences of their bytes.
inline u32 byte_distances(u32 one, u32 other) {
  int sum = 0;
  for (u32 shift = 0; shift < 32; shift += 8)
    sum +=
        std::abs(static_cast<int>(one >> shift & 0xFF) - static_cast<int>(other >> shift & 0xFF));
  return static_cast<u32>(sum);
}

inline u32 reversed_bits(u32 value) {
  value = (value & 0x55555555) << 1 | (value >> 1 & 0x55555555);
  value = (value & 0x33333333) << 2 | (value >> 2 & 0x33333333);
  return __builtin_bswap32((value & 0x0F0F0F0F) << 4 | (value >> 4 & 0x0F0F0F0F));
}

inline u32 lowest_bits(u32 value, u32 width) {
  return value & static_cast<u32>((u64{1} << width) - 1);
}
inline u64 lowest_bits(u64 value, u32 width) {
  return width == 64 ? value : value & ((u64{1} << width) - 1);
}

inline u32 sign_extended(u32 value, u32 width) {
  const auto high = static_cast<std::int32_t>(u64{value} << (32 - width));
  return static_cast<u32>(std::int64_t{high} >> (32 - width));
}

inline u32 bits_at(const u8* words, u32 position) {
  return static_cast<u32>(load<u64>(words + position / 8) >> (position % 8));
}

}  // namespace venturi::codec::cpu
