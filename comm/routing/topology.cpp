#include "comm/routing/topology.hpp"

#include <algorithm>
#include <map>

namespace venturi {

Topology::Topology(std::span<const u64> host_ids) : places_(host_ids.size()) {
  std::map<u64, size_t> numbers;
  for (const u64 id : host_ids) numbers.try_emplace(id, numbers.size());
  const bool each_alone = numbers.size() == host_ids.size();
  hosts_.resize(each_alone ? 1 : numbers.size());
  for (size_t rank = 0; rank < host_ids.size(); ++rank) {
    const size_t real_host = numbers[host_ids[rank]];
    places_[rank] = {real_host, each_alone ? 0 : real_host};
    hosts_[places_[rank].host].push_back(static_cast<int>(rank));
  }
  size_t position = 0;
  for (const std::vector<int>& host : hosts_) {
    for (const int rank : host) places_[static_cast<size_t>(rank)].position = position++;
  }
}

int Topology::delegate(size_t host, int owner) const {
  if (host == host_of(owner)) return owner;
  return hosts_[host][places_[static_cast<size_t>(owner)].position % hosts_[host].size()];
}

std::vector<int> Topology::chain_to(int root) const {
  std::vector<int> chain;
  for (size_t turn = 1; turn <= hosts_.size(); ++turn) {
    const std::vector<int>& host = hosts_[(host_of(root) + turn) % hosts_.size()];
    const auto first = turn < hosts_.size() ? host.begin() : std::ranges::upper_bound(host, root);
    std::ranges::rotate_copy(host, first, std::back_inserter(chain));
  }
  return chain;
}

std::vector<int> Topology::chain_from(int root) const {
  std::vector<int> chain;
  for (size_t turn = 0; turn < hosts_.size(); ++turn) {
    const std::vector<int>& host = hosts_[(host_of(root) + turn) % hosts_.size()];
    const auto first = turn == 0 ? std::ranges::find(host, root) : host.begin();
    std::ranges::rotate_copy(host, first, std::back_inserter(chain));
  }
  return chain;
}

size_t Topology::widest_level() const {
  size_t widest = hosts_.size();
  for (const std::vector<int>& host : hosts_) widest = std::max(widest, host.size());
  return widest;
}

}  // namespace venturi
