// A *team* is the four warps that work on one tile. It has its own barrier and shared memory, so a
// block may hold one team or several.
//
// Every function that takes a Team must be called by all its threads. Each may overwrite the
// scratch, and passes a barrier before it does, so callers need none between two of them.
#pragma once

#include <cub/warp/warp_scan.cuh>

#include "codec/float_layout.hpp"
#include "codec/frame.hpp"

namespace venturi::codec::gpu {

inline constexpr u32 warp_threads = 32;
inline constexpr u32 team_warps = 4;
inline constexpr u32 team_threads = team_warps * warp_threads;
inline constexpr u32 all_lanes = 0xFFFFFFFF;
inline constexpr u32 vector_bytes = sizeof(uint4);
inline constexpr u32 vectors_per_thread = tile_bytes / vector_bytes / team_threads;

struct alignas(16) TeamScratch {
  // Both have slack for readers that fetch whole words.
  u8 payload[tile_bytes + vector_bytes];
  u8 symbols[tile_bytes + vector_bytes];
  u32 histogram[symbol_values];
  u64 warp_totals[2][team_warps];
  u64 payload_offset;
  LadderPlan plan;
};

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

template <class T>
struct Prefix {
  T before;  ///< The sum over the threads before this one.
  T total;
};

class Team {
 public:
  /// `thread` counts within the team. No other team of the block may use the same `barrier`.
  __device__ Team(TeamScratch& team_scratch, u32 thread_in_team, u32 barrier)
      : scratch(team_scratch), thread(thread_in_team), barrier_(barrier) {}

  TeamScratch& scratch;
  const u32 thread;

  __device__ u32 warp() const { return thread / warp_threads; }
  __device__ u32 lane() const { return thread % warp_threads; }

  __device__ void sync() const {
    asm volatile("barrier.sync %0, %1;" : : "r"(barrier_), "n"(team_threads) : "memory");
  }

  // The operations below are barriers too.

  __device__ u32 sum(u32 value) {
    const u32* totals = share(warp_sum(value));
    return totals[0] + totals[1] + totals[2] + totals[3];
  }

  __device__ u32 bitwise_or(u32 value) {
    const u32* totals = share(warp_or(value));
    return totals[0] | totals[1] | totals[2] | totals[3];
  }

  /// A warp that passes `contributes` false, in all its lanes, counts as zeros and saves the work.
  template <class T>
  __device__ Prefix<T> scan(T value, bool contributes = true) {
    T inclusive = 0;
    if (contributes) {
      typename cub::WarpScan<T>::TempStorage unused;  // Whole warps scan by shuffles.
      cub::WarpScan<T>(unused).InclusiveSum(value, inclusive);
    }
    const T* totals = share(inclusive);
    Prefix<T> prefix{inclusive - value, 0};
#pragma unroll
    for (u32 other = 0; other < team_warps; ++other) {
      if (other < warp()) prefix.before += totals[other];
      prefix.total += totals[other];
    }
    return prefix;
  }

 private:
  /// Publishes each warp's last lane. Two sets alternate, so that one barrier a call is enough.
  template <class T>
  __device__ const T* share(T value) {
    auto* totals = static_cast<T*>(__builtin_assume_aligned(scratch.warp_totals[set_], 16));
    set_ ^= 1;
    if (lane() == warp_threads - 1) totals[warp()] = value;
    sync();
    return totals;
  }

  u32 barrier_;
  u32 set_ = 0;
};

/// Shared memory as the type that one instruction moves. `bytes` must be aligned for it.
template <class T>
__device__ __forceinline__ T& as(u8* bytes) {
  return *reinterpret_cast<T*>(bytes);
}

template <class T>
__device__ __forceinline__ const T& as(const u8* bytes) {
  return *reinterpret_cast<const T*>(bytes);
}

/// The 32 bits that start at bit `position` of `words`. Reads the word after them too.
__device__ __forceinline__ u32 bits_at(const u8* words, u32 position) {
  const u32* word = &as<u32>(words) + position / 32;
  return __funnelshift_r(word[0], word[1], position);
}

}  // namespace venturi::codec::gpu
