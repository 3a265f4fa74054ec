// The shape of the resident kernel.
#pragma once

#include "base/portable.hpp"

namespace venturi::engine {

/// What a kernel can do. Each has all that those before it have.
enum class Repertoire : u8 { floats, schemes, deltas };

/// The further schemes need more registers.
VENTURI_SHARED constexpr u32 max_teams_per_block(Repertoire repertoire) {
  return repertoire == Repertoire::floats ? 8 : 6;
}

/// With so many blocks at work, the lanes get an SM to themselves. Beside busy teams their fences
/// and loads take so long that they set the pace on a fast link.
inline constexpr u64 blocks_that_spare_one = 16;

/// A team that has polled so often for work, which takes a few milliseconds, counts as waiting for
/// a peer.
inline constexpr u32 polls_until_idle = 4096;

}  // namespace venturi::engine
