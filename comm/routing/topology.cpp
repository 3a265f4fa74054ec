#include "comm/routing/topology.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>

#include "pipeline/plan/plan.hpp"

namespace venturi {
namespace {

constexpr size_t keys = std::tuple_size_v<decltype(Whereabouts::islands)>;
constexpr u32 dither_bits = 16;
constexpr u32 share_bits = 32;

/// Any run of these lies about evenly between 0 and 2^dither_bits, as multiples of the golden ratio
/// do.
u32 dither_of(size_t number) {
  return (0x80000000 + static_cast<u32>(number) * 0x9E3779B9) >> dither_bits;
}

/// Into how many parts the members of an island are cut, then those of each part, and so on.
std::vector<size_t> cuts_for(size_t members, size_t ranks) {
  constexpr size_t most_uncut = 16;
  constexpr size_t most_parts = 8;
  std::vector<size_t> cuts;
  if (ranks <= most_operands || members <= most_uncut) return cuts;
  for (; members > most_parts; members = ceil_div(members, cuts.back())) {
    size_t even = 4;
    while (even <= most_parts && members % even != 0) ++even;
    cuts.push_back(even <= most_parts && members / even > 2 ? even : 4);
  }
  return cuts;
}

std::vector<Whereabouts> on_hosts(std::span<const u64> hosts) {
  std::vector<Whereabouts> ranks;
  ranks.reserve(hosts.size());
  for (const u64 host : hosts) ranks.push_back({host, {host}});
  return ranks;
}

}  // namespace

class Topology::Builder {
 public:
  using Group = std::vector<int>;

  Builder(Topology& topology, std::span<const Whereabouts> ranks)
      : tree_(topology), ranks_(ranks) {}

  /// Adds the island of ranks that agree in the keys before `key`.
  size_t add(const Group& ranks, size_t key) {
    std::vector<Group> groups;
    for (; key < keys && (groups = split(ranks, key)).size() == 1;) ++key;
    if (key == keys || groups.size() == ranks.size()) {
      key = keys;
      groups = split(ranks, key);
    }
    return join(groups, key, cuts_for(groups.size(), ranks_.size()));
  }

 private:
  /// Beyond the keys, each rank is by itself.
  [[nodiscard]] std::vector<Group> split(const Group& ranks, size_t key) const {
    std::vector<Group> groups;
    std::unordered_map<u64, size_t> numbers;
    for (const int rank : ranks) {
      const auto own = static_cast<size_t>(rank);
      const auto [entry, is_new] =
          numbers.try_emplace(key == keys ? own : ranks_[own].islands.at(key), groups.size());
      if (is_new) groups.emplace_back();
      groups[entry->second].push_back(rank);
    }
    return groups;
  }

  size_t join(std::span<const Group> groups, size_t key, std::span<const size_t> cuts) {
    const size_t index = tree_.islands_.size();
    Island island{.kind = static_cast<u32>(cuts.size() * (keys + 1) + key),
                  .begin = tree_.order_.size(),
                  .is_innermost = key == keys && cuts.empty()};
    island.dither = dither_of(counts_[island.kind]++);
    tree_.islands_.emplace_back();
    const size_t count = cuts.empty() ? groups.size() : cuts.front();
    for (size_t place = 0; place < count; ++place) {
      const size_t first = place * groups.size() / count;
      const auto part = groups.subspan(first, (place + 1) * groups.size() / count - first);
      if (island.is_innermost) {
        island.members.push_back(seat(part[0][0], index, place));
        continue;
      }
      island.members.push_back(cuts.empty() ? add(part[0], key + 1)
                                            : join(part, key, cuts.subspan(1)));
      tree_.islands_[island.members.back()].parent = index;
      tree_.islands_[island.members.back()].place = place;
    }
    island.end = tree_.order_.size();
    tree_.islands_[index] = std::move(island);
    return index;
  }

  size_t seat(int rank, size_t island, size_t place) {
    const auto own = static_cast<size_t>(rank);
    tree_.seats_[own] = {tree_.seats_[own].host, island, place, tree_.order_.size()};
    tree_.order_.push_back(rank);
    return own;
  }

  Topology& tree_;
  std::span<const Whereabouts> ranks_;
  std::map<u32, size_t> counts_;  ///< By kind.
};

Topology::Topology(std::span<const u64> hosts) : Topology(on_hosts(hosts)) {}

Topology::Topology(std::span<const Whereabouts> ranks) {
  std::unordered_map<u64, size_t> hosts;
  for (const Whereabouts& rank : ranks)
    seats_.push_back({.host = hosts.try_emplace(rank.host, hosts.size()).first->second});
  hosts_ = hosts.size();
  Builder::Group all(ranks.size());
  std::iota(all.begin(), all.end(), 0);
  Builder(*this, ranks).add(all, 0);
  u64 before = 0;
  for (const int rank : all) {
    shares_before_.push_back(before);
    const std::vector<size_t> around = islands_around(rank);
    levels_ = std::max(levels_, around.size());
    u64 share = u64{1} << share_bits;
    for (const size_t island : around) share /= islands_[island].members.size();
    before += share;
  }
  shares_before_.push_back(u64{1} << share_bits);
}

std::vector<size_t> Topology::islands_around(int rank) const {
  std::vector<size_t> around;
  for (size_t at = seat_of(rank).island; at != none; at = islands_[at].parent) around.push_back(at);
  return around;
}

u64 Topology::path_of(int rank) const {
  u64 path = 0;
  for (size_t at = seat_of(rank).island; at != 0; at = islands_[at].parent)
    path = path << 8 | (islands_[at].place + 1);
  return path;
}

std::span<const int> Topology::ranks_in(size_t island) const {
  return std::span(order_).first(islands_[island].end).subspan(islands_[island].begin);
}

bool Topology::contains(size_t island, int rank) const {
  const size_t position = seat_of(rank).position;
  return position >= islands_[island].begin && position < islands_[island].end;
}

size_t Topology::member_for(const Island& island, int owner) const {
  const Seat& seat = seat_of(owner);
  size_t fraction = dither_of(seat.position);
  for (size_t at = seat.island, place = seat.place; at != none; at = islands_[at].parent) {
    const Island& own = islands_[at];
    if (own.kind == island.kind) {
      if (own.members.size() == island.members.size()) return island.members[place];
      fraction = ((place << dither_bits) + own.dither) / own.members.size();
      break;
    }
    place = own.place;
  }
  return island.members[fraction * island.members.size() >> dither_bits];
}

int Topology::delegate(size_t island, int owner) const {
  if (contains(island, owner)) return owner;
  while (!islands_[island].is_innermost) island = member_for(islands_[island], owner);
  return static_cast<int>(member_for(islands_[island], owner));
}

std::vector<int> Topology::delegates_within(size_t island, int owner) const {
  std::vector<int> delegates;
  delegates.reserve(islands_[island].members.size());
  for (const size_t member : islands_[island].members)
    delegates.push_back(islands_[island].is_innermost ? static_cast<int>(member)
                                                      : delegate(member, owner));
  return delegates;
}

int Topology::delegate_around(int rank, size_t island, int owner) const {
  size_t member = seat_of(rank).island;
  if (member == island) return rank;
  while (islands_[member].parent != island) member = islands_[member].parent;
  return delegate(member, owner);
}

u64 Topology::share_before(int rank, u64 total) const {
  const u64 share = shares_before_[static_cast<size_t>(rank)];
  return (total >> share_bits) * share + (u64{static_cast<u32>(total)} * share >> share_bits);
}

std::vector<int> Topology::chain_around(int root, bool starts_there) const {
  std::vector<int> chain = order_;
  const Seat& seat = seat_of(root);
  const Island& own = islands_[levels_ > 2 ? 0 : seat.island];
  const auto at = [&](size_t position) { return chain.begin() + static_cast<ptrdiff_t>(position); };
  std::rotate(at(own.begin), at(seat.position + (starts_there ? 0 : 1)), at(own.end));
  std::ranges::rotate(chain, at(starts_there ? own.begin : own.end));
  return chain;
}

std::vector<int> Topology::chain_to(int root) const { return chain_around(root, false); }

std::vector<int> Topology::chain_from(int root) const { return chain_around(root, true); }

std::vector<int> Topology::neighbours_of(int rank) const {
  std::set<int> neighbours = {(rank + 1) % ranks(), (rank + ranks() - 1) % ranks()};
  const std::vector<size_t> around = islands_around(rank);
  for (int owner = 0; owner < ranks(); ++owner) {
    for (const size_t island : around) {
      const int own = delegate(island, owner);
      neighbours.insert(own);
      if (own != rank) break;
      for (const int peer : delegates_within(island, owner)) neighbours.insert(peer);
    }
  }
  // With more levels, the chains from two roots have all of the ring.
  for (int root = 0; root < (levels_ > 2 ? 2 : ranks()); ++root) {
    for (const std::vector<int>& chain : {chain_to(root), chain_from(root)}) {
      const auto own = std::ranges::find(chain, rank);
      if (own != chain.begin()) neighbours.insert(own[-1]);
      if (own + 1 != chain.end()) neighbours.insert(own[1]);
    }
  }
  neighbours.erase(rank);
  return {neighbours.begin(), neighbours.end()};
}

}  // namespace venturi
