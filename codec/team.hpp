// Code that is written once for a team of threads, and compiled for both the GPU and the CPU.
//
// A *team* is the 128 threads that work on one tile. The GPU runs them side by side, and the CPU
// one after another, so such code keeps to these rules:
//
// - What differs between threads is in an Each<T>, and in a loop over `team.threads()`.
// - Code outside those loops is the same for all threads, and does not write the scratch.
// - A thread reads what another wrote only after a barrier. Every operation of the team is one:
//
//     sync()
//     sum(each), maximum(each), bitwise_or(each)    over all threads
//     scan(each)        returns the sum, and leaves each thread the sum of those before it
//     scan_max(each)    the same with the maximum
//
// - Many sums can share a barrier: `post_sum(slot, each)` before it, and `posted_sum(slot)` after
//   it. They use the histogram.
// - `team.threads_with(each)` is the threads whose value is not 0.
// - `team.first_warp()` is threads 0 to 31, and `team.sync_warp()` a barrier among them alone.
// - An Each<T> that some path leaves unset starts as zeros, or it would hold on to registers.
// - A long lambda is marked VENTURI_INLINED. A call would move the team out of its registers.
//
// The team's scratch has the arrays `tile` and `payload`, of a tile and some slack, and
// `histogram`.
#pragma once

#ifdef __CUDACC__
#include "codec/gpu/team.cuh"
#define VENTURI_TEAM __device__ __forceinline__
#define VENTURI_INLINED __attribute__((always_inline))
#define VENTURI_UNROLLED _Pragma("unroll")
#define VENTURI_ROLLED _Pragma("unroll 1")
#else
#include "codec/cpu/team.hpp"
#define VENTURI_TEAM inline
#define VENTURI_INLINED
#define VENTURI_UNROLLED
#define VENTURI_ROLLED
#endif

namespace venturi::codec {

#ifdef __CUDACC__
constexpr bool on_gpu = true;
namespace side = gpu;
#else
constexpr bool on_gpu = false;
namespace side = cpu;
#endif

using side::atomic_add;
using side::atomic_max;
using side::atomic_or;
using side::bit_length;
using side::bits_at;
using side::byte_distances;
using side::count_ones;
using side::differences;
using side::Each;
using side::lowest_bits;
using side::read;
using side::reversed_bits;
using side::Share;
using side::sign_extended;
using side::Team;
using side::write;

/// `value` must not be 0.
template <class T>
VENTURI_TEAM u32 trailing_zeros(T value) {
  return bit_length(static_cast<T>(value & (0 - value))) - 1;
}

/// The lowest `count` bits, which may be all.
template <class T>
VENTURI_TEAM T low_bits(u32 count) {
  return count >= 8 * sizeof(T) ? ~T{0} : (T{1} << count) - 1;
}

/// How many of `count` items fall to `thread`, if each thread in turn takes `each`.
VENTURI_TEAM u32 items_of(u32 thread, u32 each, u32 count) {
  return least(count - least(thread * each, count), each);
}

/// Zeroes `Bytes` of aligned scratch. It is no barrier.
template <u32 Bytes>
VENTURI_TEAM void clear(Team& team, void* memory) {
  constexpr u32 step = Bytes % (16 * team_threads) == 0 ? 16 : 8;
  struct alignas(step) Zeros {
    u32 words[step / 4];
  };
  static_assert(Bytes % (step * team_threads) == 0);
  VENTURI_UNROLLED
  for (u32 row = 0; row < Bytes; row += step * team_threads) {
    for (const u32 t : team.threads()) write(static_cast<u8*>(memory) + row + t * step, Zeros{});
  }
}

VENTURI_TEAM void clear_histogram(Team& team) {
  clear<histogram_bins * sizeof(u32)>(team, team.scratch.histogram);
}

VENTURI_TEAM void clear_payload(Team& team) { clear<tile_bytes>(team, team.scratch.payload); }

}  // namespace venturi::codec
