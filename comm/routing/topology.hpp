// Which ranks share a host, and the orders that follow from that.
//
// Hosts are ordered by their lowest ranks. With one rank on each, a second level would gain
// nothing, so they count as one host.
#pragma once

#include <span>
#include <vector>

#include "base/portable.hpp"

namespace venturi {

class Topology {
 public:
  /// `host_ids` is by rank, and equal for ranks of one host.
  explicit Topology(std::span<const u64> host_ids);

  [[nodiscard]] int ranks() const { return static_cast<int>(places_.size()); }
  [[nodiscard]] bool has_two_levels() const { return hosts_.size() > 1; }

  /// The number of a rank's host, also where the hosts count as one.
  [[nodiscard]] size_t real_host_of(int rank) const {
    return places_[static_cast<size_t>(rank)].real_host;
  }

  /// The ranks of each host, rising.
  [[nodiscard]] const std::vector<std::vector<int>>& hosts() const { return hosts_; }
  [[nodiscard]] size_t host_of(int rank) const { return places_[static_cast<size_t>(rank)].host; }

  /// The rank of `host` through which `owner`'s piece of a message passes: in the owner's host the
  /// owner itself. A host's ranks get as many pieces as each other, give or take one.
  [[nodiscard]] int delegate(size_t host, int owner) const;

  /// All ranks in a line that ends at `root`, and enters each host once.
  [[nodiscard]] std::vector<int> chain_to(int root) const;

  /// The same from `root` on. Both go the way of NCCL's ring, so the same ranks wait for a late
  /// one.
  [[nodiscard]] std::vector<int> chain_from(int root) const;

  /// The most operands that one step reduces.
  [[nodiscard]] size_t widest_level() const;

 private:
  struct Place {
    size_t real_host;
    size_t host;
    size_t position;  ///< Among all ranks, host by host.
  };

  std::vector<std::vector<int>> hosts_;
  std::vector<Place> places_;
};

}  // namespace venturi
