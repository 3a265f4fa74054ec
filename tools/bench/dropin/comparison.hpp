// What the benchmarks of the two drop-ins share. Each is a plain program for `venturi run`, which
// also calls the stock library past the drop-in.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/portable.hpp"

namespace venturi::bench {

struct Comparison {
  /// Collective, by the stock library.
  std::function<double(double)> most_of_all;
  bool prints = false;

  /// Makes so many calls, through the drop-in or not, and waits for them.
  using Calls = std::function<void(bool ours, size_t repeats)>;

  /// The two take turns, three times at least, until the median of their ratios is known to about
  /// 1%, or for 1.5 s. Prints `name`, the microseconds of a call on each side, and that median.
  void compare(const std::string& name, const Calls& calls) const;

  void print(const std::string& line) const;
};

/// A file's bytes, or without a file random ones, repeated from a place that depends on the rank.
std::vector<u8> repeated_data(const std::string& path, size_t bytes, int rank);

/// What the process holds.
struct Usage {
  double seconds;
  double cpu_seconds;
  double resident_mib;
  double threads;
  double descriptors;

  static Usage now();

  /// Since `before`, and for each of `count`.
  [[nodiscard]] Usage since(const Usage& before, double count = 1) const;
};

}  // namespace venturi::bench
