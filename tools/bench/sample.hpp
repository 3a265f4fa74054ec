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
  support::Bytes base;  ///< An earlier version of them, or nothing.

  /// That base, as a sample of its own.
  [[nodiscard]] Sample earlier() const { return {name, description, type, base}; }

  /// How far the input moves on in the sample from one call to the next, so that what an earlier
  /// call left behind does not pass for right.
  [[nodiscard]] size_t stride() const;

  /// All of it, from `offset` round to there again.
  [[nodiscard]] support::Bytes from(size_t offset) const;

  /// The same from `offset` beyond a start that differs for each rank.
  [[nodiscard]] support::Bytes rotated(int rank, int ranks, size_t offset = 0) const;

  /// `size` cut to whole elements, and at least one.
  [[nodiscard]] size_t whole_elements(size_t size) const;
};

/// Differs from `expected` in every byte, so that what an operation leaves out shows as wrong.
support::Bytes poison_for(support::Bytes expected);

/// Generates the data if `file` is empty.
Sample load_sample(const Settings& settings, const std::string& file);

/// The file must hold as many elements of the same type.
void load_base(const Settings& settings, const std::string& file, Sample& sample);

}  // namespace venturi::bench
