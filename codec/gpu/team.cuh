// A team on the GPU (see codec/team.hpp) is four warps. It has its own barrier and shared memory,
// so a block may hold one team or several.
//
// Every function that takes a Team must be called by all its threads. Each may overwrite the
// scratch, and passes a barrier before it does, so callers need none between two of them.
#pragma once

#include <cub/warp/warp_scan.cuh>

#include "codec/float_layout.hpp"
#include "codec/gpu/intrinsics.cuh"

namespace venturi::codec::gpu {

inline constexpr u32 team_warps = team_threads / warp_threads;
inline constexpr u32 vector_bytes = sizeof(uint4);
inline constexpr u32 vectors_per_thread = tile_bytes / vector_bytes / team_threads;

struct alignas(128) TeamScratch {
  u8 payload[tile_bytes + scratch_slack];
  u8 tile[tile_bytes + scratch_slack];  ///< The float scheme keeps its symbols here.
  u32 histogram[histogram_bins];
  alignas(16) u32 keys[RankCode::most_ranks];
  u64 warp_totals[2][team_warps];
  u64 payload_offset;
  SymbolPlan plan;
};

/// A value of which each thread has its own.
template <class T>
struct Each {
  T value;

  __device__ T& operator[](u32 /*thread*/) { return value; }
  __device__ const T& operator[](u32 /*thread*/) const { return value; }
};

/// The threads that a loop of team code covers here: only the one that runs it.
struct OwnThread {
  u32 thread;

  __device__ const u32* begin() const { return &thread; }
  __device__ const u32* end() const { return &thread + 1; }
};

/// The same or none. With pointers for iterators, it would go through local memory.
struct OwnThreadIf {
  u32 thread;
  bool is_left;

  __device__ OwnThreadIf begin() const { return *this; }
  __device__ static bool end() { return false; }
  __device__ bool operator!=(bool /*end*/) const { return is_left; }
  __device__ u32 operator*() const { return thread; }
  __device__ void operator++() { is_left = false; }
};

template <class T>
struct Prefix {
  T before;  ///< The sum over the threads before this one.
  T total;
};

/// A unit of a rank code for each thread.
inline constexpr u32 row_symbols = team_threads * unit_symbols;

/// Where a thread's items start in each of two rows.
struct RowStarts {
  u32 of[2];
};

class Team {
 public:
  /// `thread` counts within the team. No other team of the block may use the same `barrier`.
  __device__ Team(TeamScratch& team_scratch, u32 thread_in_team, u32 barrier)
      : scratch(team_scratch), thread(thread_in_team), barrier_(barrier) {}

  TeamScratch& scratch;
  u32 thread;

  __device__ u32 barrier() const { return barrier_; }
  __device__ u32 warp() const { return thread / warp_threads; }
  __device__ u32 lane() const { return thread % warp_threads; }

  /// Has the compiler forget what it derived from the thread's number. Otherwise it works out every
  /// type's addresses and masks before a loop over tiles or operands, and has to spill them.
  __device__ void refresh() {
    forget(thread);
    __builtin_assume(thread < team_threads);
  }

  __device__ OwnThread threads() const { return {thread}; }
  template <class T>
  __device__ OwnThreadIf threads_with(Each<T> each) const {
    return {thread, each.value != 0};
  }
  __device__ OwnThread first_warp() const { return {thread}; }
  __device__ bool in_first_warp() const { return thread < warp_threads; }

  __device__ static void sync_warp() { __syncwarp(); }

  __device__ void sync() const {
    asm volatile("barrier.sync %0, %1;" : : "r"(barrier_), "n"(team_threads) : "memory");
  }

  __device__ void post_sum(u32 slot, Each<u32> each) {
    const u32 total = warp_sum(each.value);
    if (lane() == 0) scratch.histogram[slot * team_warps + warp()] = total;
  }

  __device__ u32 posted_sum(u32 slot) const {
    const uint4 totals = reinterpret_cast<const uint4*>(scratch.histogram)[slot];
    return totals.x + totals.y + totals.z + totals.w;
  }

  // The operations below are barriers too.

  __device__ bool any(bool value) const {
    u32 count;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.popc.u32 %0, %2, %3, p; }"
                 : "=r"(count)
                 : "r"(u32{value}), "r"(barrier_), "n"(team_threads)
                 : "memory");
    return count != 0;
  }

  __device__ u32 sum(u32 value) {
    const u32* totals = share(warp_sum(value));
    return totals[0] + totals[1] + totals[2] + totals[3];
  }

  __device__ u64 sum(u64 value) {
    const u64* totals = share(warp_sum(value));
    return totals[0] + totals[1] + totals[2] + totals[3];
  }

  __device__ u32 sum(Each<u32> each) { return sum(each.value); }

  template <class T>
  __device__ T bitwise_or(Each<T> each) {
    const T* totals = share(warp_or(each.value));
    return totals[0] | totals[1] | totals[2] | totals[3];
  }

  __device__ u32 bitwise_or(u32 value) { return bitwise_or(Each<u32>{value}); }

  template <class T>
  __device__ T maximum(Each<T> each) {
    const T* totals = share(warp_max(each.value));
    return max(max(totals[0], totals[1]), max(totals[2], totals[3]));
  }

  template <class T>
  __device__ Prefix<T> scan(T value) {
    const T inclusive = warp_scan(value);
    const T* totals = share(inclusive);
    Prefix<T> prefix{inclusive - value, 0};
#pragma unroll
    for (u32 other = 0; other < team_warps; ++other) {
      if (other < warp()) prefix.before += totals[other];
      prefix.total += totals[other];
    }
    return prefix;
  }

  /// Like scan(), but quicker. No warp's values may add up to more than 16 bits.
  __device__ Prefix<u32> scan_counts(u32 value) {
    const u32 inclusive = warp_scan(value);
    const uint2 pairs = *reinterpret_cast<const uint2*>(share(static_cast<u16>(inclusive)));
    const u32 earlier = lowest_bits(0x01010101U, 8 * warp());  // A weight for each warp's total.
    return {__dp2a_hi(pairs.y, earlier, __dp2a_lo(pairs.x, earlier, inclusive - value)),
            __dp2a_lo(pairs.y, 0x0101U, __dp2a_lo(pairs.x, 0x0101U, 0U))};
  }

  /// Two scans, with one barrier.
  __device__ Prefix<uint2> scan_two(u32 x, u32 y) {
    const uint2 inclusive{warp_scan(x), warp_scan(y)};
    const uint2* totals = share(inclusive);
    Prefix<uint2> prefix{{inclusive.x - x, inclusive.y - y}, {}};
#pragma unroll
    for (u32 other = 0; other < team_warps; ++other) {
      const uint2 more = totals[other];
      if (other < warp()) prefix.before = {prefix.before.x + more.x, prefix.before.y + more.y};
      prefix.total = {prefix.total.x + more.x, prefix.total.y + more.y};
    }
    return prefix;
  }

  /// Places all threads' items of a first row from `next` on, and then those of a second. A row has
  /// fewer than 2^16.
  __device__ RowStarts scan_rows(u32 first, u32 second, u32& next) {
    const Prefix<u32> prefix = scan(first + (second << 16));
    const u32 middle = next + (prefix.total & 0xFFFF);
    const RowStarts starts{{next + (prefix.before & 0xFFFF), middle + (prefix.before >> 16)}};
    next = middle + (prefix.total >> 16);
    return starts;
  }

  template <class T>
  __device__ T scan(Each<T>& each) {
    const Prefix<T> prefix = scan(each.value);
    each.value = prefix.before;
    return prefix.total;
  }

  __device__ u32 scan_max(Each<u32>& each) {
    u32 inclusive = 0;
    cub::WarpScan<u32>::TempStorage unused;
    cub::WarpScan<u32>(unused).Scan(each.value, inclusive, each.value, 0U,
                                    [](u32 a, u32 b) { return max(a, b); });
    const u32* totals = share(inclusive);
    u32 total = 0;
#pragma unroll
    for (u32 other = 0; other < team_warps; ++other) {
      if (other < warp()) each.value = max(each.value, totals[other]);
      total = max(total, totals[other]);
    }
    return total;
  }

 private:
  template <class T>
  __device__ static T warp_scan(T value) {
    typename cub::WarpScan<T>::TempStorage unused;  // Whole warps scan by shuffles.
    cub::WarpScan<T>(unused).InclusiveSum(value, value);
    return value;
  }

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

}  // namespace venturi::codec::gpu
