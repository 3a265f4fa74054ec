// Recognises a later version of a chunk by a sample of its 64-bit words, whatever its type and
// address. It only guides the choice of a base: no result depends on it.
#pragma once

#include <bit>

#include "codec/frame.hpp"

namespace venturi::engine {

/// Two bits for each word of the sample. Its *order* bit says whether it is below the word before,
/// which signs and exponents decide, and small steps seldom change. Its *hash* bit tells sorted or
/// sparse data apart, of which few words change at all.
class Fingerprint {
 public:
  /// A near version most likely has one band, of 16 bits, the same.
  static constexpr u32 bands = 16;
  static constexpr u32 unrelated = ~0U;

  /// Of at least a tile.
  static VENTURI_SHARED Fingerprint of(const u8* chunk, u64 bytes) {
    Fingerprint print;
    const u64 stride = bytes / spots / spot_bytes * spot_bytes;
    for (u32 spot = 0; spot < spots; ++spot) {
      // Not the same columns of each row, which may have a pattern of their own.
      const u8* const start = chunk + spot * stride + spot * 37 * spot_bytes % stride;
      const bool is_aligned = reinterpret_cast<uintptr_t>(start) % sizeof(u64) == 0;
      const u32 bits = is_aligned
                           ? bits_of(static_cast<const u8*>(__builtin_assume_aligned(start, 8)))
                           : bits_of(start);
      print.order_[spot / 4] |= u64{bits & 0xFFFF} << spot % 4 * 16;
      print.hashes_[spot / 4] |= u64{bits >> 16} << spot % 4 * 16;
    }
    return print;
  }

  static VENTURI_SHARED u32 hash_bit(u64 word) {
    return (word ^ word >> 29) * 0x9E3779B97F4A7C15 >> 63;
  }

  [[nodiscard]] VENTURI_SHARED u32 band(u32 number) const {
    const u64 word = number < spots ? order_[number / 4] : hashes_[number / 4 - 2];
    return static_cast<u16>(word >> number % 4 * 16);
  }

  /// The bits that differ, or `unrelated`. A constant chunk is unrelated even to itself.
  [[nodiscard]] VENTURI_SHARED u32 distance_to(const Fingerprint& other) const {
    u32 distance = 0;
    const bool same_order = are_near(order_, other.order_, distance);
    return are_near(hashes_, other.hashes_, distance) || same_order ? distance : unrelated;
  }

 private:
  static constexpr u32 spots = 8;
  static constexpr u32 spot_words = 16;
  static constexpr u32 spot_bytes = spot_words * sizeof(u64);

  using Bits = u64[2];

  /// The order bits, and above them the hash bits.
  static VENTURI_SHARED u32 bits_of(const u8* spot) {
    u32 bits = 0;
    auto before = load<u64>(spot + spot_bytes - sizeof(u64));
    for (u32 i = 0; i < spot_words; ++i) {
      const auto word = load<u64>(spot + i * sizeof(u64));
      bits |= ((word < before ? 1U : 0U) | hash_bit(word) << 16) << i;
      before = word;
    }
    return bits;
  }

  static VENTURI_SHARED u32 ones(u64 low, u64 high) {
#ifdef __CUDA_ARCH__
    return __popcll(low) + __popcll(high);
#else
    return static_cast<u32>(std::popcount(low) + std::popcount(high));
#endif
  }

  /// Bits that are nearly all alike agree by chance, so it goes by the rarer value. A band of
  /// sorted words has one bit that is set.
  static VENTURI_SHARED bool are_near(const Bits& a, const Bits& b, u32& distance) {
    const u32 differing = ones(a[0] ^ b[0], a[1] ^ b[1]);
    const u32 set = ones(a[0] | b[0], a[1] | b[1]);
    const u32 clear = ones(~(a[0] & b[0]), ~(a[1] & b[1]));
    const u32 rarer = least(set, clear);
    distance += differing;
    return rarer > 2 * spots && 3 * differing <= rarer;
  }

  Bits order_ = {};
  Bits hashes_ = {};
};

}  // namespace venturi::engine
