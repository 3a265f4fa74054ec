// Chooses a tile's ladder on the GPU, from the histogram of its symbols.
#pragma once

#include "codec/gpu/team.cuh"

namespace venturi::codec::gpu {

/// Gives the frequency keys of the scratch's histogram to a warp, from the greatest down. Each lane
/// has every 32nd symbol, and as a tile's exponents lie close together, mostly one that occurs. So
/// it looks at its bins again only if its *head* was not the last of those.
class KeyQueue {
 public:
  /// The histogram counts `padding` more zeros than the `count` symbols have.
  __device__ KeyQueue(const Team& team, u32 count, u32 padding) : team_(team), unnamed_(count) {
    if (team.lane() == 0) team.scratch.histogram[0] -= padding;
    find_head(~0U);
  }

  __device__ u32 operator()() {
    const u32 best = warp_max(head_);
    const u32 key = best >> 1;
    unnamed_ -= key >> 8;
    if (head_ == best) head_ = 0;
    if ((best & 1) != 0 || unnamed_ == 0) find_head(key);
    return key;
  }

 private:
  __device__ void find_head(u32 bound) {
    u32 greatest = 0;
    u32 occurrences = 0;
#pragma unroll
    for (u32 first = 0; first < symbol_values; first += warp_threads) {
      const u32 symbol = first + team_.lane();
      const u32 bin = team_.scratch.histogram[symbol];
      if (bound != ~0U && frequency_key(symbol, bin) >= bound) continue;
      greatest = max(greatest, frequency_key(symbol, bin));
      occurrences += bin;
    }
    head_ = greatest << 1 | (occurrences != greatest >> 8 ? 1 : 0);
  }

  const Team& team_;
  u32 unnamed_;
  u32 head_ = 0;  ///< The lane's next key, above a bit that says whether more of its symbols occur.
};

/// Turns the scratch's histogram into its plan. Called by one warp.
__device__ __forceinline__ void choose_ladder(const Team& team, u32 count, u32 padding) {
  plan_ladder(count, KeyQueue(team, count, padding), team.lane() == 0, team.scratch.plan);
}

}  // namespace venturi::codec::gpu
