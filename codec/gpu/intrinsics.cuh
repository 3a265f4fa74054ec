// The GPU's instructions under the names that team code uses.
#pragma once

#include "codec/team_shape.hpp"

namespace venturi::codec::gpu {

inline constexpr u32 all_lanes = 0xFFFFFFFF;

template <class Combine>
__device__ __forceinline__ u32 warp_butterfly(u32 value, Combine combine) {
  for (u32 distance = 1; distance < warp_threads; distance *= 2) {
    value = combine(value, __shfl_xor_sync(all_lanes, value, distance));
  }
  return value;
}

#if __CUDA_ARCH__ >= 800
__device__ __forceinline__ u32 warp_sum(u32 value) { return __reduce_add_sync(all_lanes, value); }
__device__ __forceinline__ u32 warp_max(u32 value) { return __reduce_max_sync(all_lanes, value); }
__device__ __forceinline__ u32 warp_or(u32 value) { return __reduce_or_sync(all_lanes, value); }
#else
__device__ __forceinline__ u32 warp_sum(u32 value) {
  return warp_butterfly(value, [](u32 a, u32 b) { return a + b; });
}
__device__ __forceinline__ u32 warp_max(u32 value) {
  return warp_butterfly(value, [](u32 a, u32 b) { return max(a, b); });
}
__device__ __forceinline__ u32 warp_or(u32 value) {
  return warp_butterfly(value, [](u32 a, u32 b) { return a | b; });
}
#endif

/// In three pieces, whose sums cannot overflow.
__device__ __forceinline__ u64 warp_sum(u64 value) {
  constexpr u32 piece = 22;
  const auto sum_from = [&](u32 bit) {
    return u64{warp_sum(static_cast<u32>(value >> bit) & ((1U << piece) - 1))} << bit;
  };
  return sum_from(0) + sum_from(piece) + sum_from(2 * piece);
}

__device__ __forceinline__ u64 warp_or(u64 value) {
  return u64{warp_or(static_cast<u32>(value >> 32))} << 32 | warp_or(static_cast<u32>(value));
}

__device__ __forceinline__ u64 warp_max(u64 value) {
  const u32 high = warp_max(static_cast<u32>(value >> 32));
  return u64{high} << 32 | warp_max(value >> 32 == high ? static_cast<u32>(value) : 0);
}

/// Shared memory as the type that one instruction moves. `bytes` must be aligned for it.
template <class T>
__device__ __forceinline__ T& as(u8* bytes) {
  return *reinterpret_cast<T*>(bytes);
}

template <class T>
__device__ __forceinline__ const T& as(const u8* bytes) {
  return *reinterpret_cast<const T*>(bytes);
}

/// __byte_perm(), without its masking of the selectors, whose top bits must be zero.
__device__ __forceinline__ u32 permute(u32 low, u32 high, u32 selectors) {
  u32 result;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(selectors));
  return result;
}

/// Has the compiler forget all that it knows of a value.
__device__ __forceinline__ void forget(u32& value) { asm volatile("" : "+r"(value)); }

/// Shared memory by its 32-bit address.
__device__ __forceinline__ u32 shared_address(const void* pointer) {
  return static_cast<u32>(__cvta_generic_to_shared(pointer));
}

template <class T>
__device__ __forceinline__ T& shared_at(u32 address) {
  return *static_cast<T*>(__cvta_shared_to_generic(address));
}

/// The bin of a histogram in shared memory for byte `index` of a word. One dot product is the
/// address.
__device__ __forceinline__ u32& bin_of_byte(u32* histogram, u32 word, u32 index) {
  return shared_at<u32>(__dp4a(word, 4U << 8 * index, shared_address(histogram)));
}

/// Does not touch a word in shared memory for no bits, so that it may lie beyond the data.
__device__ __forceinline__ void set_bits(u32* word, u32 bits) {
  // The compiler would branch around an atomicOr().
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p red.shared.or.b32 [%0], %1; }"
               :
               : "r"(shared_address(word)), "r"(bits)
               : "memory");
}

/// The number of the highest bit that is set, or all ones if there is none.
__device__ __forceinline__ u32 highest_one(u32 value) {
  u32 result;
  asm("bfind.u32 %0, %1;" : "=r"(result) : "r"(value));
  return result;
}

/// Has the L2 cache fetch whole vectors, where one thread can ask for it all.
__device__ __forceinline__ void prefetch([[maybe_unused]] const u8* from,
                                         [[maybe_unused]] u32 bytes) {
#if __CUDA_ARCH__ >= 900
  if (reinterpret_cast<uintptr_t>(from) % 16 != 0) return;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" : : "l"(from), "r"(bytes));
#endif
}

/// The 32 bits that start at bit `position` of `words`. Reads the word after them too.
__device__ __forceinline__ u32 bits_at(const u8* words, u32 position) {
  const u32* word = &as<u32>(words) + position / 32;
  return __funnelshift_r(word[0], word[1], position);
}

template <class T>
__device__ __forceinline__ T read(const u8* from) {
  return as<T>(from);
}

template <class T>
__device__ __forceinline__ void write(u8* to, const T& value) {
  as<T>(to) = value;
}

/// A thread's share of a tile, in registers. Index it only with constants.
template <class Word>
class Share {
 public:
  static constexpr u32 size = share_bytes / sizeof(Word);

  __device__ void load(const u8* tile, u32 thread) {
#pragma unroll
    for (u32 w = 0; w < word_count; w += 4) {
      const uint4 v = as<uint4>(tile + thread * share_bytes + 4 * w);
      words_[w] = v.x, words_[w + 1] = v.y, words_[w + 2] = v.z, words_[w + 3] = v.w;
    }
  }

  __device__ void store(u8* tile, u32 thread) const {
#pragma unroll
    for (u32 w = 0; w < word_count; w += 4) {
      as<uint4>(tile + thread * share_bytes + 4 * w) = {words_[w], words_[w + 1], words_[w + 2],
                                                        words_[w + 3]};
    }
  }

  __device__ Wide<Word> get(u32 index) const {
    if constexpr (sizeof(Word) == 8) {
      return words_[2 * index] | u64{words_[2 * index + 1]} << 32;
    } else {
      return static_cast<Word>(words_[index / per_word] >> shift_of(index));
    }
  }

  __device__ void set(u32 index, Wide<Word> value) {
    if constexpr (sizeof(Word) == 8) {
      words_[2 * index] = static_cast<u32>(value);
      words_[2 * index + 1] = static_cast<u32>(value >> 32);
    } else if constexpr (sizeof(Word) == 4) {
      words_[index] = value;
    } else {
      const u32 selectors = ((1U << 4 * sizeof(Word)) - 1) << shift_of(index) / 2;
      u32& word = words_[index / per_word];
      word = __byte_perm(word, value,
                         (0x3210 & ~selectors) | (0x54 << shift_of(index) / 2 & selectors));
    }
  }

 private:
  static constexpr u32 word_count = share_bytes / 4;
  static constexpr u32 per_word = ceil_div<u32>(4, sizeof(Word));

  __device__ static constexpr u32 shift_of(u32 index) {
    return index % per_word * 8 * sizeof(Word);
  }

  u32 words_[word_count];
};

/// A bit for each element of a word that is not zero.
template <class Word>
__device__ __forceinline__ u32 nonzero_elements(u32 word) {
  if constexpr (sizeof(Word) == 1) return __dp4a(__vsetne4(word, 0), 0x08040201U, 0U);
  if constexpr (sizeof(Word) == 2) return __dp2a_lo(__vminu2(word, 0x00010001), 0x0201U, 0U);
  return word != 0 ? 1 : 0;
}

/// A bit for each element of a thread's share that differs between two tiles.
template <class Word>
__device__ __forceinline__ u64 differences(const u8* one, const u8* other, u32 thread) {
  constexpr u32 vectors = share_bytes / sizeof(uint4);
  constexpr u32 per_vector = sizeof(uint4) / sizeof(Word);
  std::conditional_t<sizeof(Word) == 1, u64, u32> mask = 0;
#pragma unroll
  for (u32 i = 0; i < vectors; ++i) {
    // In one order, every second thread would read the same banks.
    const u32 vector = i ^ thread / 2 % vectors;
    const u32 offset = thread * share_bytes + vector * sizeof(uint4);
    const uint4 a = as<uint4>(one + offset);
    const uint4 b = as<uint4>(other + offset);
    const auto bits = [](u32 word) { return nonzero_elements<Word>(word); };
    constexpr u32 step = per_vector / 4;
    const u32 found = sizeof(Word) == 8
                          ? bits((a.x ^ b.x) | (a.y ^ b.y)) + 2 * bits((a.z ^ b.z) | (a.w ^ b.w))
                          : bits(a.x ^ b.x) + (bits(a.y ^ b.y) << step) +
                                (bits(a.z ^ b.z) << 2 * step) + (bits(a.w ^ b.w) << 3 * step);
    mask |= decltype(mask){found} << vector * per_vector;
  }
  return mask;
}

/// Returns the sum before.
__device__ __forceinline__ u64 add_to(u64* sum, u64 value) {
  return atomicAdd(reinterpret_cast<unsigned long long*>(sum), value);
}

__device__ __forceinline__ void atomic_add(u32* word, u32 value) { atomicAdd(word, value); }
__device__ __forceinline__ void atomic_or(u8* word, u32 value) { atomicOr(&as<u32>(word), value); }
__device__ __forceinline__ void atomic_max(u8* word, u32 value) {
  atomicMax(&as<u32>(word), value);
}

__device__ __forceinline__ u32 bit_length(u32 value) { return 32 - __clz(value); }
__device__ __forceinline__ u32 bit_length(u64 value) { return 64 - __clzll(value); }
__device__ __forceinline__ u32 count_ones(u32 value) { return __popc(value); }
__device__ __forceinline__ u32 count_ones(u64 value) { return __popcll(value); }
__device__ __forceinline__ u32 byte_distances(u32 one, u32 other) { return __vsadu4(one, other); }
__device__ __forceinline__ u32 reversed_bits(u32 value) { return __brev(value); }

/// The lowest `width` bits, which may be all.
__device__ __forceinline__ u32 lowest_bits(u32 value, u32 width) {
  u32 result;
  asm("szext.clamp.u32 %0, %1, %2;" : "=r"(result) : "r"(value), "r"(width));
  return result;
}

__device__ __forceinline__ u64 lowest_bits(u64 value, u32 width) {
  return u64{lowest_bits(static_cast<u32>(value >> 32), max(width, 32U) - 32)} << 32 |
         lowest_bits(static_cast<u32>(value), width);
}

/// The lowest `width` bits, from 0 to 32, as a signed number.
__device__ __forceinline__ u32 sign_extended(u32 value, u32 width) {
  u32 result;
  asm("szext.clamp.s32 %0, %1, %2;" : "=r"(result) : "r"(value), "r"(width));
  return result;
}

}  // namespace venturi::codec::gpu
