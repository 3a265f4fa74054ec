// Runs the plans of any number of ranks without data. It follows where each chunk came from, and so
// finds deadlocks, input overwritten in place before it was read, two lanes at one end of a ring,
// and the bytes on each link. The operations' buffers are only addresses.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "pipeline/plan/operation.hpp"

namespace venturi::test {

struct Simulation {
  struct Value {
    /// The ranks whose input went into a chunk, with brackets for each reduction: "((0 1) (2 3))".
    std::shared_ptr<const std::string> origin;
    u64 offset = 0;  ///< Where it was in their inputs.
    u64 bytes = 0;
    int encodings = 0;                    ///< The most that any part of it has been through.
    std::set<std::pair<int, u64>> bases;  ///< Ranks, and places in theirs.
  };

  using Memory = std::map<const u8*, Value>;

  std::string fault;                              ///< Empty if all went well.
  std::vector<Memory> written;                    ///< By rank.
  std::map<std::pair<int, int>, u64> link_bytes;  ///< Raw bytes, by sender and receiver.
};

struct SimulatorSettings {
  u64 chunk_bytes = 256;
  size_t slots = 1;
  u64 seed = 0;  ///< Picks the order in which lanes advance.
  bool heeds_fences = true;
};

/// By rank, the groups that it runs one after the other.
using Programs = std::vector<std::vector<Batch>>;

Simulation simulate(const Programs& programs, const SimulatorSettings& settings);

}  // namespace venturi::test
