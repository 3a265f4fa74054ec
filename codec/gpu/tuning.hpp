// The shape of the codec's kernels.
#pragma once

namespace venturi::codec::gpu {

/// The blocks on an SM bound the registers that the compiler may use.
inline constexpr int encode_blocks_per_sm = 8;
#if __CUDA_ARCH__ == 750
inline constexpr int decode_blocks_per_sm = 8;  // It holds no more threads.
#else
inline constexpr int decode_blocks_per_sm = 10;
#endif

/// As many as have room for a tile and its base beside their scratch, on sm_90.
inline constexpr int delta_blocks_per_sm = 6;
inline constexpr unsigned tiles_per_digest_block = 4;
/// A delta this short is applied to the base where it lies. A longer one touches most of its lines.
inline constexpr unsigned most_bytes_of_sparse_delta = 256;

/// A block has the L2 cache fetch the tile so many after its own, whose block is about to start.
inline constexpr unsigned prefetch_distance = 256;

inline constexpr unsigned tiles_per_leader = 32;
/// With fewer, the second pass would take longer than the searches that it saves.
inline constexpr unsigned least_tiles_for_leaders = 1536;

}  // namespace venturi::codec::gpu
