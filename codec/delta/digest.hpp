// The digest by which a frame names its base. This is team code.
//
// It is the sum of a hash of each share, seeded by the share's place. So any threads can make it in
// any order, and it takes one pass over the base.
#pragma once

#include "codec/job.hpp"
#include "codec/team.hpp"

namespace venturi::codec {

/// xxHash's XXH3_64bits_withSeed(), for inputs of 64 bytes.
VENTURI_TEAM u64 xxh3_of(const u8* share, u64 seed) {
  static_assert(share_bytes == 64);
  struct alignas(16) Pair {
    u64 low, high;
  };
  const auto mix = [&](u32 offset, u64 low_key, u64 high_key) {
    const auto pair = read<Pair>(share + offset);
    const __uint128_t product =
        __uint128_t{pair.low ^ (low_key + seed)} * (pair.high ^ (high_key - seed));
    return static_cast<u64>(product) ^ static_cast<u64>(product >> 64);
  };
  u64 hash = share_bytes * 0x9E3779B185EBCA87 + mix(0, 0xBE4BA423396CFEB8, 0x1CAD21F72C81017C) +
             mix(48, 0xDB979083E96DD4DE, 0x1F67B3B7A4A44072) +
             mix(16, 0x78E5C0CC4EE679CB, 0x2172FFCC7DD05A82) +
             mix(32, 0x8E2443F7744608B8, 0x4C263A81E69035E0);
  hash = (hash ^ hash >> 37) * 0x165667919E3779F9;
  return hash ^ hash >> 32;
}

/// What tile `index` adds to the digest. A short one must be filled up with zeros.
/// `meanwhile()` is called with each share.
template <class Meanwhile>
VENTURI_TEAM u64 digest_of_tile(Team& team, const u8* tile, u64 index, Meanwhile meanwhile) {
  // Seeds that differ in a few bits alone could be made up for by data that does.
  constexpr u64 seed_step = 0x9E3779B97F4A7C15;
  Each<u64> hashes;
  for (const u32 t : team.threads()) {
    meanwhile();
    hashes[t] = xxh3_of(tile + t * share_bytes, (index * team_threads + t) * seed_step);
  }
  return team.scan(hashes);
}

/// What other ranks' lists have for one tile.
class ListedDigests {
 public:
  VENTURI_TEAM void add(const Operand& list, u64 index) {
    const u64 offset = index * sizeof(u64);
    const u64 digest =
        offset + sizeof(u64) <= list.frame_bytes ? read<u64>(list.data + offset) : no_digest;
    in_any_ |= digest;
    in_all_ &= digest;
  }

  [[nodiscard]] VENTURI_TEAM bool all_are(u64 digest) const {
    return (in_any_ & ~digest) == 0 && (digest & ~in_all_) == 0;
  }

 private:
  // The bits that are set.
  u64 in_any_ = 0;
  u64 in_all_ = ~u64{0};
};

}  // namespace venturi::codec
