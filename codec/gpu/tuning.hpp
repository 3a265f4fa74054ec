// Blocks that each kernel keeps on an SM. Each bounds the registers that the compiler may use.
#pragma once

namespace venturi::codec::gpu {

inline constexpr int encode_blocks_per_sm = 9;
inline constexpr int encode_all_blocks_per_sm = 8;  ///< With all the schemes.
inline constexpr int decode_blocks_per_sm = 9;
inline constexpr int reduce_blocks_per_sm = 4;
inline constexpr int reduce_all_blocks_per_sm = 3;

}  // namespace venturi::codec::gpu
