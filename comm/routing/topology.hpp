// The ranks as a tree of *islands*, and the orders that follow from that.
//
// An island is ranks that share a way out: a host, a socket, a PCIe switch or an NVLink domain. Its
// *members* are ranks, if it is an innermost one, and otherwise islands. They are ordered by their
// lowest ranks. What would add nothing is left out: an island of one island, and islands that are
// all of one rank. Among many ranks, an island of many members is cut into further ones, so that a
// rank has few neighbours. docs/numerics.md has these rules, since the bits of a sum follow them.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/portable.hpp"

namespace venturi {

struct Whereabouts {
  u64 host;
  /// From the outside in. Ranks that agree up to one of them share an island.
  std::array<u64, 4> islands;
};

class Topology {
 public:
  /// Both are by rank.
  explicit Topology(std::span<const Whereabouts> ranks);
  explicit Topology(std::span<const u64> hosts);

  [[nodiscard]] int ranks() const { return static_cast<int>(seats_.size()); }
  [[nodiscard]] size_t hosts() const { return hosts_; }
  [[nodiscard]] size_t host_of(int rank) const { return seat_of(rank).host; }

  /// The most islands that lie around a rank.
  [[nodiscard]] size_t levels() const { return levels_; }

  /// For a Geometry: one joins each level to the next.
  [[nodiscard]] u32 loops() const { return static_cast<u32>(levels_ - 1); }

  /// From the innermost to that of all ranks.
  [[nodiscard]] std::vector<size_t> islands_around(int rank) const;

  /// The place of each of those among its island's members, from 1 on: a byte each, with the
  /// outermost lowest.
  [[nodiscard]] u64 path_of(int rank) const;

  /// Member by member.
  [[nodiscard]] std::span<const int> ranks_in(size_t island) const;
  [[nodiscard]] bool contains(size_t island, int rank) const;

  /// The rank of an island through which `owner`'s piece of a message passes: the owner, if it is
  /// there. That is also the delegate of the member that it is in. Members get equal shares of the
  /// pieces, and where islands are alike, a delegate has the same place in its own as the owner.
  [[nodiscard]] int delegate(size_t island, int owner) const;

  /// That of each member, or the ranks of an innermost island.
  [[nodiscard]] std::vector<int> delegates_within(size_t island, int owner) const;

  /// Of those, the one of the member that `rank` is or is in.
  [[nodiscard]] int delegate_around(int rank, size_t island, int owner) const;

  /// Cuts `total` into a part for each rank, such that an island's members get equal ones. This is
  /// where that of `rank` starts, which may be one past the last.
  [[nodiscard]] u64 share_before(int rank, u64 total) const;

  /// All ranks in a line that ends at `root`. Of up to two levels, it enters each island once.
  /// Otherwise it follows one ring for all roots, and so comes back to the root's islands.
  [[nodiscard]] std::vector<int> chain_to(int root) const;

  /// The same from `root` on. Both go the way of NCCL's ring, so the same ranks wait for a late
  /// one.
  [[nodiscard]] std::vector<int> chain_from(int root) const;

  /// The ranks that it meets in a piece's way or in a chain, and those whose numbers are next to
  /// its own. They are rising, and it is among each one's.
  [[nodiscard]] std::vector<int> neighbours_of(int rank) const;

 private:
  static constexpr size_t none = ~size_t{0};

  struct Island {
    size_t parent = none;
    size_t place = 0;  ///< Among its parent's members.
    u32 kind = 0;      ///< Equal for islands whose members are alike, such as sockets.
    u32 dither = 0;    ///< Spreads the pieces of a kind's islands over those of another size.
    size_t begin = 0;  ///< In `order_`.
    size_t end = 0;
    bool is_innermost = false;
    std::vector<size_t> members;
  };

  struct Seat {
    size_t host;
    size_t island;
    size_t place;     ///< Among that one's members.
    size_t position;  ///< In `order_`.
  };

  class Builder;

  [[nodiscard]] const Seat& seat_of(int rank) const { return seats_[static_cast<size_t>(rank)]; }
  [[nodiscard]] size_t member_for(const Island& island, int owner) const;
  [[nodiscard]] std::vector<int> chain_around(int root, bool starts_there) const;

  std::vector<Island> islands_;
  std::vector<Seat> seats_;
  std::vector<int> order_;          ///< All ranks, member by member.
  std::vector<u64> shares_before_;  ///< In parts of 2^32.
  size_t hosts_ = 0;
  size_t levels_ = 0;
};

}  // namespace venturi
