// Data that history takes for a version of other data.
#pragma once

#include <random>

#include "pipeline/engine/history/fingerprint.hpp"
#include "tools/support/reference.hpp"

namespace venturi::test {

/// The lower half of each word becomes noise. Where the upper halves differ, as in a tensor, every
/// fingerprint stays the same.
inline support::Bytes colliding_with(support::Bytes data, u64 seed) {
  std::mt19937 random(static_cast<u32>(seed));
  for (size_t at = 0; at + sizeof(u64) <= data.size(); at += sizeof(u64)) {
    const auto hash = [&] { return engine::Fingerprint::hash_bit(load<u64>(&data[at])); };
    const u32 before = hash();
    do {
      store(&data[at], static_cast<u32>(random()));
    } while (hash() != before);
  }
  return data;
}

}  // namespace venturi::test
