#include "comm/routing/obstacles.hpp"

#include <algorithm>
#include <unordered_map>

#include "pipeline/engine/mailbox.hpp"

namespace venturi {
namespace {

using enum LinkKind;

/// Visits each two ranks with the same `key`, the lower one first.
template <class Visit>
void for_each_pair(Profiles profiles, u64 Profile::* key, Visit visit) {
  std::unordered_map<u64, std::vector<size_t>> earlier;
  for (size_t b = 0; b < profiles.size(); ++b) {
    std::vector<size_t>& alike = earlier[profiles[b].*key];
    for (const size_t a : alike) visit(a, b);
    alike.push_back(b);
  }
}

/// Names the first of those for which `clash` holds.
template <class Clash>
std::string first_clash(Profiles profiles, u64 Profile::* key, const char* what, Clash clash) {
  std::string first;
  for_each_pair(profiles, key, [&](size_t a, size_t b) {
    if (first.empty() && clash(a, b)) first = concat("ranks ", a, " and ", b, ' ', what);
  });
  return first;
}

size_t first_on_another_host(Profiles profiles) {
  const auto is_elsewhere = [&](const Profile& other) { return other.host != profiles[0].host; };
  return static_cast<size_t>(std::ranges::find_if(profiles, is_elsewhere) - profiles.begin());
}

}  // namespace

bool have_peer_access(Profiles profiles, size_t a, size_t b) {
  const auto reaches = [](const Profile& from, const Profile& to) {
    return to.local_rank < most_with_peer_access && (from.accessible >> to.local_rank & 1) != 0;
  };
  return profiles[a].host == profiles[b].host && reaches(profiles[a], profiles[b]) &&
         reaches(profiles[b], profiles[a]);
}

std::string first_obstacle(Profiles profiles, Obstacle Profile::* field) {
  for (size_t rank = 0; rank < profiles.size(); ++rank) {
    const std::string why = (profiles[rank].*field).str();
    if (!why.empty())
      return why.starts_with("on rank ") ? why : concat("on rank ", rank, ": ", why);
  }
  return {};
}

LinkKind link_between(Profiles profiles, size_t a, size_t b) {
  const Profile& one = profiles[a];
  const Profile& other = profiles[b];
  if (one.host != other.host ||
      (profiles[0].options.policies.uses_programs_nccl && one.nccl_host != other.nccl_host))
    return ucx;
  if (have_peer_access(profiles, a, b)) return p2p;
  return one.nccl.has_shared_memory && other.nccl.has_shared_memory ? shm : ucx;
}

u32 links_between(Profiles profiles) {
  const auto bit = [&](size_t a, size_t b) { return bit_of(link_between(profiles, a, b)); };
  if (profiles.size() == 1) return bit(0, 0);
  const size_t elsewhere = first_on_another_host(profiles);
  u32 links = elsewhere < profiles.size() ? bit(0, elsewhere) : 0;
  for_each_pair(profiles, &Profile::host, [&](size_t a, size_t b) { links |= bit(a, b); });
  return links;
}

std::string obstacle_to_device_pacing(Profiles profiles) {
  if (profiles.size() <= engine::max_ranks) return {};
  return concat("device-paced links serve at most ", engine::max_ranks, " ranks");
}

std::string obstacle_to(LinkKind link, Profiles profiles) {
  const LinkTraits traits = traits_of(link);
  std::string why = traits.pacing == Pacing::device ? obstacle_to_device_pacing(profiles) : "";
  if (const size_t elsewhere = first_on_another_host(profiles);
      why.empty() && traits.within_host && elsewhere < profiles.size())
    why = concat("ranks 0 and ", elsewhere, " are on different hosts");
  if (why.empty() && traits.needs_gpu) why = first_obstacle(profiles, &Profile::why_no_gpu);
  if (why.empty() && link == nccl) why = first_obstacle(profiles, &Profile::why_no_nccl);
  if (!why.empty()) return why;
  if (link == ucx) return first_obstacle(profiles, &Profile::why_no_ucx);
  if (link == mpi && !profiles[0].has_mpi)
    return "the communicator was neither created by venturiCommInitMpi, nor split from one on that "
           "link";
  if (link == p2p) {
    return first_clash(profiles, &Profile::host, "have no peer access between their GPUs",
                       [&](size_t a, size_t b) { return !have_peer_access(profiles, a, b); });
  }
  if (link != nccl) return {};
  return first_clash(profiles, &Profile::nccl_host,
                     "share a GPU, which NCCL refuses unless each has its own NCCL_HOSTID",
                     [&](size_t a, size_t b) { return profiles[a].gpu == profiles[b].gpu; });
}

}  // namespace venturi
