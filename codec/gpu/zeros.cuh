// Drops a tile's zero elements, and puts them back.
#pragma once

#include "codec/gpu/tile.cuh"

namespace venturi::codec::gpu {

/// Which of a thread's elements are not zero: 16 bits for each row of the tile.
struct Presence {
  u64 bits = 0;

  __device__ u32 row(u32 r) const { return static_cast<u32>(bits >> (16 * r)) & 0xFFFF; }
};

/// Where each of a thread's vectors starts among the tile's non-zero elements.
struct KeptPositions {
  u32 first[vectors_per_thread];
  u32 total;
};

template <class Bits>
__device__ __forceinline__ u32 count_nonzeros(const Tile& tile) {
  u32 count = 0;
#pragma unroll
  for (const Vector& vector : tile.row) {
    if constexpr (sizeof(Bits) >= 4) {
#pragma unroll
      for (u32 i = 0; i < vector_bytes / sizeof(Bits); ++i) count += vector.element<Bits>(i) != 0;
    } else if constexpr (sizeof(Bits) == 2) {
#pragma unroll
      for (const u32 word : vector.word) count += __vminu2(word, 0x00010001);
    } else {
      // Adding all ones below an element's top bit carries into it unless they are all zero.
      constexpr u32 tops = 0x80808080;
#pragma unroll
      for (const u32 word : vector.word) {
        count = __dp4a((((word & ~tops) + ~tops) | word) & tops, 0x01010101U, count);
      }
    }
  }
  if constexpr (sizeof(Bits) == 2) return (count >> 16) + (count & 0xFFFF);
  return sizeof(Bits) == 1 ? count / 0x80 : count;
}

__device__ __forceinline__ KeptPositions locate_kept(Team& team, Presence presence) {
  u64 counts = 0;
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) counts |= u64(__popc(presence.row(r))) << (16 * r);
  const Prefix<u64> prefix = team.scan(counts);
  KeptPositions positions{};
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
    positions.first[r] = positions.total + static_cast<u16>(prefix.before >> (16 * r));
    positions.total += static_cast<u16>(prefix.total >> (16 * r));
  }
  return positions;
}

/// Returns the non-zero elements, back to back. Uses the scratch's payload.
template <class Bits>
__device__ __forceinline__ Tile drop_zeros(Team& team, const Tile& tile, Presence& presence) {
  constexpr u32 per_vector = vector_bytes / sizeof(Bits);
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
#pragma unroll
    for (u32 i = 0; i < per_vector; ++i) {
      if (tile.row[r].element<Bits>(i) != 0) presence.bits |= u64{1} << (16 * r + i);
    }
  }
  const KeptPositions positions = locate_kept(team, presence);
  Bits* const kept = &as<Bits>(team.scratch.payload);
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
    Bits* next = kept + positions.first[r];
#pragma unroll
    for (u32 i = 0; i < per_vector; ++i) {
      const Bits element = tile.row[r].element<Bits>(i);
      if (element != 0) *next++ = element;
    }
  }
  if (team.thread < per_vector) kept[positions.total + team.thread] = 0;
  team.sync();
  const Tile dense = load_vectors(team, team.scratch.payload, positions.total * sizeof(Bits));
  team.sync();
  return dense;
}

/// Sets the bits of a map that is all zeros so far.
template <class Bits>
__device__ __forceinline__ void write_zero_map(const Team& team, Presence presence, u8* map) {
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
    const u32 position = vector_index(team, r) * (vector_bytes / sizeof(Bits));
    if (presence.row(r) != 0) {
      atomicOr(&as<u32>(map) + position / 32, presence.row(r) << (position % 32));
    }
  }
}

/// Spreads the `kept` elements at the front of `tile` over `count`. Uses the scratch's symbols.
template <class Bits>
__device__ __forceinline__ Fault restore_zeros(Team& team, const u8* map, u32 count, u32 kept,
                                               Tile& tile) {
  constexpr u32 per_vector = vector_bytes / sizeof(Bits);
  Presence presence;
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
    const u32 first = vector_index(team, r) * per_vector;
    if (first >= count) continue;
    const u32 valid = (1U << min(per_vector, count - first)) - 1;
    presence.bits |= u64{((&as<u32>(map))[first / 32] >> (first % 32)) & valid} << (16 * r);
  }
  const KeptPositions positions = locate_kept(team, presence);
  if (positions.total != kept) return Fault::bad_zero_map;
  store_vectors(team, tile, team.scratch.tile, kept * sizeof(Bits));
  team.sync();
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
    const Bits* next = &as<Bits>(team.scratch.tile) + positions.first[r];
    tile.row[r] = {};
#pragma unroll
    for (u32 i = 0; i < per_vector; ++i) {
      if ((presence.row(r) >> i) & 1) tile.row[r].fill<Bits>(i, *next++);
    }
  }
  return Fault::none;
}

}  // namespace venturi::codec::gpu
