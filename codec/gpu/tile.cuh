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

__device__ __forceinline__ bool differ(const Tile& one, const Tile& other) {
  u32 bits = 0;
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
#pragma unroll
    for (u32 w = 0; w < 4; ++w) bits |= one.row[r].word[w] ^ other.row[r].word[w];
  }
  return bits != 0;
}

template <class Visitor>
__device__ __forceinline__ void for_words(Tile& tile, Visitor visit) {
#pragma unroll
  for (Vector& row : tile.row) {
#pragma unroll
    for (u32& word : row.word) visit(word);
  }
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

/// Calls `visit(row, offset)` for the thread's vectors that hold any of a tile's first `bytes`. The
/// offsets are constants, from that of its first.
template <class Visitor>
__device__ __forceinline__ void for_rows(const Team& team, u32 bytes, Visitor visit) {
  __builtin_assume(team.thread < team_threads);
  const int left = static_cast<int>(bytes - vector_offset(team, 0));
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
    const u32 offset = r * team_threads * vector_bytes;
    if (static_cast<int>(offset) < left) visit(r, offset);
  }
}

/// Reads the vectors that hold the first `bytes` of aligned memory.
__device__ __forceinline__ Tile load_vectors(const Team& team, const u8* from, u32 bytes) {
  Tile tile{};
  const u8* const own = from + vector_offset(team, 0);
  for_rows(team, bytes,
           [&](u32 r, u32 offset) { tile.row[r] = Vector::from(as<uint4>(own + offset)); });
  return tile;
}

/// Writes the vectors that hold the first `bytes` to aligned memory.
__device__ __forceinline__ void store_vectors(const Team& team, const Tile& tile, u8* to,
                                              u32 bytes) {
  u8* const own = to + vector_offset(team, 0);
  for_rows(team, bytes, [&](u32 r, u32 offset) { as<uint4>(own + offset) = tile.row[r].packed(); });
}

/// Reads tile `index` of a buffer of any alignment.
__device__ __forceinline__ Tile load_tile(const Team& team, const u8* buffer, u64 raw_bytes,
                                          u32 index) {
  const u32 bytes = bytes_in_tile(raw_bytes, index);
  const u8* const own = buffer + (u64{index} * tile_bytes + vector_offset(team, 0));
  Tile tile{};
  if (bytes == tile_bytes && aligned_to(buffer, vector_bytes)) {
    for_rows(team, tile_bytes, [&](u32 r, u32 offset) {
      tile.row[r] = Vector::from(__ldcs(&as<uint4>(own + offset)));
    });
  } else {
    for_rows(team, bytes, [&](u32 r, u32 offset) {
      tile.row[r] = Vector::from(load_ragged(own + offset, bytes - vector_offset(team, r)));
    });
  }
  return tile;
}

/// Writes tile `index` of a buffer of any alignment.
__device__ __forceinline__ void store_tile(const Team& team, const Tile& tile, u8* buffer,
                                           u64 raw_bytes, u32 index) {
  const u32 bytes = bytes_in_tile(raw_bytes, index);
  u8* const to = buffer + u64{index} * tile_bytes;
  if (bytes == tile_bytes && aligned_to(buffer, vector_bytes))
    return store_vectors(team, tile, to, tile_bytes);
  for_rows(team, bytes, [&](u32 r, u32) {
    const u32 offset = vector_offset(team, r);
    store_ragged(to + offset, bytes - offset, tile.row[r].packed());
  });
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
