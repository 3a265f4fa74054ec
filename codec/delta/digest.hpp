// The digest by which a frame names its base. This is team code.
//
// It is the sum of a hash of each share, seeded by the share's place. So any threads can make it in
// any order, and it takes one pass over the base.
#pragma once

#include "codec/job.hpp"
#include "codec/team.hpp"

namespace venturi::codec {

/// A share's hash is xxHash's XXH3_64bits_withSeed(), which adds up a term for each of its parts.
inline constexpr u32 digest_part_bytes = 16;
inline constexpr u32 digest_parts = share_bytes / digest_part_bytes;
static_assert(digest_parts == 4);

/// A part's two words, or the keys for them.
struct WordPair {
  u64 low, high;
};

VENTURI_TEAM constexpr WordPair keys_of_part(u32 part) {
  if (part == 0) return {0xBE4BA423396CFEB8, 0x1CAD21F72C81017C};
  if (part == 1) return {0x78E5C0CC4EE679CB, 0x2172FFCC7DD05A82};
  if (part == 2) return {0x8E2443F7744608B8, 0x4C263A81E69035E0};
  return {0xDB979083E96DD4DE, 0x1F67B3B7A4A44072};
}

/// `share` counts from the start of the base, which is filled up with zeros to whole tiles.
VENTURI_TEAM u64 term_of_part(WordPair words, WordPair keys, u64 share) {
  // Seeds that differ in a few bits alone could be made up for by data that does.
  const u64 seed = share * 0x9E3779B97F4A7C15;
  const __uint128_t product =
      __uint128_t{words.low ^ (keys.low + seed)} * (words.high ^ (keys.high - seed));
  return static_cast<u64>(product) ^ static_cast<u64>(product >> 64);
}

VENTURI_TEAM u64 hash_of_share(u64 sum_of_terms) {
  u64 hash = share_bytes * 0x9E3779B185EBCA87 + sum_of_terms;
  hash = (hash ^ hash >> 37) * 0x165667919E3779F9;
  return hash ^ hash >> 32;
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
