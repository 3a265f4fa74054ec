// Drops a tile's zero elements, and puts them back.
#pragma once

#include "codec/gpu/tile.cuh"

namespace venturi::codec::gpu {

/// Which of a thread's elements are not zero: 16 bits for each row of the tile.
struct Presence {
  u32 bits[vectors_per_thread / 2] = {};

  __device__ u32 row(u32 r) const { return bits[r / 2] >> (r % 2 * 16) & 0xFFFF; }
  __device__ void add(u32 r, u32 more) { bits[r / 2] += more << (r % 2 * 16); }
};

/// For a word of 8- or 16-bit elements: 1 in the place of each that is not zero, and otherwise 0.
template <class Bits>
__device__ __forceinline__ u32 nonzero_flags(u32 word) {
  if constexpr (sizeof(Bits) == 2) return __vminu2(word, 0x00010001);
  // Adding all ones below an element's top bit carries into it unless they are all zero.
  constexpr u32 tops = 0x80808080;
  return ((((word & ~tops) + ~tops) | word) & tops) >> 7;
}

template <class Bits>
__device__ __forceinline__ u32 count_nonzeros(const Tile& tile) {
  u32 count = 0;
#pragma unroll
  for (const Vector& vector : tile.row) {
    if constexpr (sizeof(Bits) >= 4) {
#pragma unroll
      for (u32 i = 0; i < vector_bytes / sizeof(Bits); ++i) count += vector.element<Bits>(i) != 0;
    } else {
#pragma unroll
      for (const u32 word : vector.word) count += nonzero_flags<Bits>(word);
    }
  }
  return __dp4a(count, 0x01010101U, 0U);
}

/// A bit for each element of a vector that is not zero.
template <class Bits>
__device__ __forceinline__ u32 presence_in(const Vector& vector) {
  u32 bits = 0;
  if constexpr (sizeof(Bits) >= 4) {
#pragma unroll
    for (u32 i = 0; i < vector_bytes / sizeof(Bits); ++i)
      bits += (vector.element<Bits>(i) != 0) << i;
  } else {
#pragma unroll
    for (u32 w = 0; w < 4; ++w) {
      const u32 flags = nonzero_flags<Bits>(vector.word[w]);
      bits = sizeof(Bits) == 2 ? __dp4a(flags, 0x00020001U << 2 * w, bits)
                               : bits + (__dp4a(flags, 0x08040201U, 0U) << 4 * w);
    }
  }
  return bits;
}

/// Where a thread's non-zero elements lie among the tile's.
template <class Bits>
class KeptPlaces {
 public:
  /// Those lie back to back at `kept`, in shared memory. This is a barrier.
  __device__ KeptPlaces(Team& team, Presence presence, const u8* kept) : presence_(presence) {
    const auto counts = [&](u32 r) {
      return __popc(presence.row(r)) + (__popc(presence.row(r + 1)) << 16);
    };
    const Prefix<uint2> prefix = team.scan_two(counts(0), counts(2));
#pragma unroll
    for (u32 r = 0; r < vectors_per_thread; ++r) {
      const auto own = [&](uint2 fields) {
        return (r < 2 ? fields.x : fields.y) >> (r % 2 * 16) & 0xFFFF;
      };
      first_[r] = shared_address(kept) + (total_ + own(prefix.before)) * sizeof(Bits);
      total_ += own(prefix.total);
    }
  }

  __device__ u32 total() const { return total_; }

  /// Calls `visit(row, element, its place)` for each.
  template <class Visitor>
  __device__ __forceinline__ void for_each(Visitor visit) const {
#pragma unroll
    for (u32 r = 0; r < vectors_per_thread; ++r) {
      u32 address = first_[r];
#pragma unroll
      for (u32 i = 0; i < vector_bytes / sizeof(Bits); ++i) {
        // A byte for each of four elements, so that one dot product skips those before.
        const u32 flags = (presence_.row(r) >> (i / 4 * 4) & 15) * 0x00204081 & 0x01010101;
        constexpr u32 sizes = sizeof(Bits) * 0x01010101;
        const u32 place = i % 4 == 0 ? address : __dp4a(flags, sizes >> (32 - i % 4 * 8), address);
        if ((presence_.row(r) >> i & 1) != 0) visit(r, i, shared_at<Bits>(place));
        if (i % 4 == 3) address = __dp4a(flags, sizes, address);
      }
    }
  }

 private:
  Presence presence_;
  u32 first_[vectors_per_thread];
  u32 total_ = 0;
};

/// Returns the non-zero elements, back to back. Uses the scratch's symbols.
template <class Bits>
__device__ __forceinline__ Tile drop_zeros(Team& team, const Tile& tile, Presence& presence) {
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) presence.add(r, presence_in<Bits>(tile.row[r]));
  store_vectors(team, Tile{}, team.scratch.tile, tile_bytes);
  const KeptPlaces<Bits> places(team, presence, team.scratch.tile);
  places.for_each([&](u32 r, u32 i, Bits& place) { place = tile.row[r].element<Bits>(i); });
  team.sync();
  const Tile dense = load_vectors(team, team.scratch.tile, tile_bytes);
  team.sync();
  return dense;
}

/// Sets the bits of a map that is all zeros so far.
template <class Bits>
__device__ __forceinline__ void write_zero_map(const Team& team, Presence presence, u8* map) {
  constexpr u32 per_vector = vector_bytes / sizeof(Bits);
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
    const u32 position = vector_index(team, r) * per_vector;
    if constexpr (per_vector == 8) {
      if (presence.row(r) != 0) map[position / 8] = static_cast<u8>(presence.row(r));
    } else {
      set_bits(&as<u32>(map) + position / 32, presence.row(r) << (position % 32));
    }
  }
}

/// Spreads the `kept` elements at the front of `tile` over `count`. Uses the scratch's symbols.
template <class Bits>
__device__ __forceinline__ Fault restore_zeros(Team& team, const u8* map, u32 count, u32 kept,
                                               Tile& tile) {
  constexpr u32 per_vector = vector_bytes / sizeof(Bits);
  const u32 first = team.thread * per_vector;
  Presence presence;
#pragma unroll
  for (u32 r = 0; r < vectors_per_thread; ++r) {
    const u32 skipped = r * team_threads * per_vector;
    const u32 bits = as<u32>(map + first / 32 * 4 + skipped / 8) >> (first % 32);
    const int valid = static_cast<int>(count - first - skipped);
    presence.add(r, lowest_bits(bits, static_cast<u32>(max(min(valid, int{per_vector}), 0))));
  }
  const KeptPlaces<Bits> places(team, presence, team.scratch.tile);
  store_vectors(team, tile, team.scratch.tile, kept * sizeof(Bits));
  team.sync();
  tile = {};
  places.for_each([&](u32 r, u32 i, Bits place) { tile.row[r].fill(i, place); });
  return places.total() == kept ? Fault::none : Fault::bad_zero_map;
}

}  // namespace venturi::codec::gpu
