// A tile in a team's registers, and its way from and to memory.
#pragma once

#include "codec/gpu/team.cuh"

namespace venturi::codec::gpu {

/// Sixteen bytes in registers. Index it only with constants, or it moves to local memory.
struct Vector {
  u32 word[4];

  __device__ static Vector from(uint4 v) { return {{v.x, v.y, v.z, v.w}}; }
  __device__ uint4 packed() const { return {word[0], word[1], word[2], word[3]}; }

  template <class Bits>
  __device__ Bits element(u32 index) const {
    if constexpr (sizeof(Bits) == 8) {
      return word[2 * index] | u64{word[2 * index + 1]} << 32;
    } else {
      constexpr u32 per_word = 4 / sizeof(Bits);
      return static_cast<Bits>(word[index / per_word] >> (index % per_word * 8 * sizeof(Bits)));
    }
  }

  /// Sets an element that is zero so far.
  template <class Bits>
  __device__ void fill(u32 index, Bits bits) {
    if constexpr (sizeof(Bits) == 8) {
      word[2 * index] = static_cast<u32>(bits);
      word[2 * index + 1] = static_cast<u32>(bits >> 32);
    } else {
      constexpr u32 per_word = 4 / sizeof(Bits);
      word[index / per_word] |= u32{bits} << (index % per_word * 8 * sizeof(Bits));
    }
  }

  /// Zeroes all but the first `bytes` bytes.
  __device__ void truncate(u32 bytes) {
#pragma unroll
    for (u32 w = 0; w < 4; ++w) {
      word[w] &= bytes <= 4 * w ? 0 : __funnelshift_lc(~0U, 0, 8 * (bytes - 4 * w));
    }
  }
};

/// A thread's share of a tile: of each *row* of 128 vectors, the one with the thread's number.
/// Bytes beyond a short tile's end are zero.
struct Tile {
  Vector row[vectors_per_thread];
};

__device__ __forceinline__ Vector union_of_rows(const Tile& tile) {
  Vector any{};
#pragma unroll
  for (const Vector& row : tile.row) {
#pragma unroll
    for (u32 w = 0; w < 4; ++w) any.word[w] |= row.word[w];
  }
  return any;
}

__device__ __forceinline__ u32 vector_index(const Team& team, u32 row) {
  return row * team_threads + team.thread;
}

__device__ __forceinline__ u32 vector_offset(const Team& team, u32 row) {
  return vector_index(team, row) * vector_bytes;
}

__device__ __forceinline__ bool aligned_to(const void* pointer, u32 bytes) {
  return reinterpret_cast<uintptr_t>(pointer) % bytes == 0;
}

/// Reads up to a vector, of any alignment, and touches no other byte.
inline __device__ __noinline__ uint4 load_ragged(const u8* from, u32 bytes) {
  Vector vector{};
  if (bytes >= vector_bytes && aligned_to(from, 4)) {
#pragma unroll
    for (u32 w = 0; w < 4; ++w) vector.word[w] = as<u32>(from + 4 * w);
  } else {
#pragma unroll
    for (u32 i = 0; i < vector_bytes; ++i) vector.fill<u8>(i, i < bytes ? from[i] : 0);
  }
  return vector.packed();
}

inline __device__ __noinline__ void store_ragged(u8* to, u32 bytes, uint4 value) {
  const Vector vector = Vector::from(value);
  if (bytes >= vector_bytes && aligned_to(to, 4)) {
#pragma unroll
    for (u32 w = 0; w < 4; ++w) as<u32>(to + 4 * w) = vector.word[w];
  } else {
#pragma unroll
    for (u32 i = 0; i < vector_bytes; ++i) {
      if (i < bytes) to[i] = vector.element<u8>(i);
    }
  }
}

/// Reads a tile of `bytes` from a buffer of any alignment.
__device__ __forceinline__ Tile load_tile(const Team& team, const u8* from, u32 bytes) {
  Tile tile{};
  if (bytes == tile_bytes && aligned_to(from, vector_bytes)) {
#pragma unroll
    for (u32 r = 0; r < vectors_per_thread; ++r) {
      tile.row[r] = Vector::from(__ldcs(&as<uint4>(from + vector_offset(team, r))));
    }
    return tile;
  }
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
    const u32 offset = vector_offset(team, r);
    if (offset < bytes) tile.row[r] = Vector::from(load_ragged(from + offset, bytes - offset));
  }
  return tile;
}

/// Writes the first `bytes` of a tile to a buffer of any alignment.
__device__ __forceinline__ void store_tile(const Team& team, const Tile& tile, u8* to, u32 bytes) {
  const bool whole = bytes == tile_bytes && aligned_to(to, vector_bytes);
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
    const u32 offset = vector_offset(team, r);
    if (whole) {
      as<uint4>(to + offset) = tile.row[r].packed();
    } else if (offset < bytes) {
      store_ragged(to + offset, bytes - offset, tile.row[r].packed());
    }
  }
}

/// Reads the vectors that hold the first `bytes` of aligned memory.
__device__ __forceinline__ Tile load_vectors(const Team& team, const u8* from, u32 bytes) {
  Tile tile{};
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
    const u32 offset = vector_offset(team, r);
    if (offset < bytes) tile.row[r] = Vector::from(as<uint4>(from + offset));
  }
  return tile;
}

/// Writes the vectors that hold the first `bytes` to aligned memory.
__device__ __forceinline__ void store_vectors(const Team& team, const Tile& tile, u8* to,
                                              u32 bytes) {
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
    const u32 offset = vector_offset(team, r);
    if (offset < bytes) as<uint4>(to + offset) = tile.row[r].packed();
  }
}

/// Zeroes what lies beyond the first `bytes` of a tile.
__device__ __forceinline__ void truncate_tile(const Team& team, Tile& tile, u32 bytes) {
  if (bytes == tile_bytes) return;
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
    const u32 offset = vector_offset(team, r);
    tile.row[r].truncate(bytes > offset ? bytes - offset : 0);
  }
}

}  // namespace venturi::codec::gpu
