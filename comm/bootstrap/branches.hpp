// The tree along which ranks talk while a communicator is created. Its root is the relay, and each
// rank heads a run of ranks, so that records gather in their order.
#pragma once

#include <algorithm>
#include <vector>

namespace venturi {

struct Branch {
  static constexpr int most_children = 32;
  static constexpr int relay = -1;

  int head = relay;
  int end = 0;  ///< Of its ranks.
  int parent = relay;

  [[nodiscard]] std::vector<Branch> children() const {
    const long below = end - head - 1;
    const long count = std::min<long>(below, most_children);
    const auto start = [&](long child) {
      return static_cast<int>(head + 1 + child * below / count);
    };
    std::vector<Branch> all;
    all.reserve(static_cast<size_t>(count));
    for (long child = 0; child < count; ++child)
      all.push_back({start(child), start(child + 1), head});
    return all;
  }

  /// A rank that is none of the `ranks` hangs on the relay.
  static Branch of(int rank, int ranks) {
    if (rank < 0 || rank >= ranks) return {rank, rank + 1};
    Branch branch{.end = ranks};
    while (branch.head != rank) {
      const std::vector<Branch> below = branch.children();
      branch = *std::ranges::upper_bound(below, rank, {}, &Branch::end);
    }
    return branch;
  }
};

}  // namespace venturi
