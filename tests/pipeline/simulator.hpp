// Runs the plans of any number of ranks without data. It follows where each chunk came from, and so
// finds deadlocks, input overwritten in place before it was read, and the bytes on each link.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "pipeline/plan.hpp"

namespace venturi::test {

struct Simulation {
  /// What stands in a chunk: the ranks whose input went into it, in order, and where it was there.
  struct Value {
    std::vector<int> ranks;
    u64 offset = 0;
    u64 bytes = 0;
    int encodings = 0;  ///< The most that any part of it has been through.
  };

  /// By operation, then offset.
  using Memory = std::map<std::pair<size_t, u64>, Value>;

  std::string fault;  ///< Empty if all went well.
  std::vector<Memory> outputs;
  std::map<std::pair<int, int>, u64> link_bytes;  ///< Raw bytes, by sender and receiver.
};

struct SimulatorSettings {
  u64 chunk_bytes = 256;
  size_t slots = 1;
  bool in_place = false;
  u64 seed = 0;  ///< Picks the order in which lanes advance.
};

/// `programs[rank]` is the plans that the rank runs, one after the other.
Simulation simulate(const std::vector<std::vector<Plan>>& programs,
                    const SimulatorSettings& settings);

}  // namespace venturi::test
