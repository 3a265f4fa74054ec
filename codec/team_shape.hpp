// The sizes that the CPU's and the GPU's teams have in common. See team.hpp.
#pragma once

#include <type_traits>

#include "codec/frame.hpp"

namespace venturi::codec {

inline constexpr u32 warp_threads = 32;
inline constexpr u32 team_threads = 128;
/// A thread's *share* of a tile is this many bytes in a row.
inline constexpr u32 share_bytes = tile_bytes / team_threads;
inline constexpr u32 histogram_bins = 256;
/// Beyond the scratch's tile and payload, for readers that look ahead before they check.
inline constexpr u32 scratch_slack = 128;

/// The type in which a Word is computed.
template <class Word>
using Wide = std::conditional_t<sizeof(Word) == 8, u64, u32>;

}  // namespace venturi::codec
