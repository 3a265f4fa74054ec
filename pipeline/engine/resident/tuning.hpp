// The shape of the resident kernel.
#pragma once

#include "base/portable.hpp"

namespace venturi::engine {

/// The further schemes need more registers.
VENTURI_SHARED constexpr u32 max_teams_per_block(bool all_schemes) { return all_schemes ? 6 : 8; }

/// With so many blocks at work, the lanes get an SM to themselves. Beside busy teams their fences
/// and loads take so long that they set the pace on a fast link.
inline constexpr u64 blocks_that_spare_one = 16;

/// A team that has polled so often for work, which takes a few milliseconds, counts as waiting for
/// a peer.
inline constexpr u32 polls_until_idle = 4096;

}  // namespace venturi::engine
