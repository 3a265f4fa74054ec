// The data that a benchmark repeats to its size.
#pragma once

#include <string>

#include "tools/bench/settings.hpp"
#include "tools/support/reference.hpp"

namespace venturi::bench {

struct Sample {
  std::string name;
  std::string description;
  ElementType type{};
  support::Bytes bytes;

  /// The sample from an offset that differs for each rank.
  [[nodiscard]] support::Bytes rotated(int rank, int ranks) const;

  /// `size` cut to whole elements, and at least one.
  [[nodiscard]] size_t whole_elements(size_t size) const;
};

/// Differs from `expected` in every byte, so that what an operation leaves out shows as wrong.
support::Bytes poison_for(support::Bytes expected);

/// Generates the data if `file` is empty.
Sample load_sample(const Settings& settings, const std::string& file);

}  // namespace venturi::bench
