// Seeded sequences of mixed operations.
#pragma once

#include "tests/ranks/world.hpp"

namespace venturi::test {

/// Checks at least `operations` against the reference. Each rank ends its groups where it likes.
/// One in `rarity` has more chunks than a ring has slots, and the rest have at most 2^`size_bits`
/// bytes.
void run_random_sequence(const World& world, u64 seed, size_t operations, u64 rarity = 8,
                         u64 size_bits = 16);

}  // namespace venturi::test
