#include "comm/routing/obstacles.hpp"

#include "pipeline/engine/mailbox.hpp"

namespace venturi {
namespace {

using enum LinkKind;

/// Names the first two ranks for which `clash` holds.
template <class Clash>
std::string first_clash(Profiles profiles, const char* what, Clash clash) {
  for (size_t b = 1; b < profiles.size(); ++b) {
    for (size_t a = 0; a < b; ++a) {
      if (clash(a, b)) return concat("ranks ", a, " and ", b, ' ', what);
    }
  }
  return {};
}

}  // namespace

bool have_peer_access(Profiles profiles, size_t a, size_t b) {
  return ((profiles[a].accessible >> b) & (profiles[b].accessible >> a) & 1) != 0;
}

std::string first_obstacle(Profiles profiles, Obstacle Profile::* field) {
  for (size_t rank = 0; rank < profiles.size(); ++rank) {
    const std::string why = (profiles[rank].*field).str();
    if (!why.empty()) return concat("on rank ", rank, ": ", why);
  }
  return {};
}

LinkKind link_between(Profiles profiles, size_t a, size_t b) {
  const Profile& one = profiles[a];
  const Profile& other = profiles[b];
  if (one.host != other.host ||
      (profiles[0].options.policies.uses_programs_nccl && one.nccl_host != other.nccl_host))
    return ucx;
  if (profiles.size() <= engine::max_ranks && have_peer_access(profiles, a, b)) return p2p;
  return one.nccl.has_shared_memory && other.nccl.has_shared_memory ? shm : ucx;
}

bool needs_network(Profiles profiles) {
  return !first_clash(profiles, "", [&](size_t a, size_t b) {
            return link_between(profiles, a, b) == ucx;
          }).empty();
}

std::string obstacle_to_device_pacing(Profiles profiles) {
  if (profiles.size() <= engine::max_ranks) return {};
  return concat("device-paced links serve at most ", engine::max_ranks, " ranks");
}

std::string obstacle_to(LinkKind link, Profiles profiles) {
  const LinkTraits traits = traits_of(link);
  std::string why = traits.pacing == Pacing::device ? obstacle_to_device_pacing(profiles) : "";
  if (why.empty() && traits.within_host) {
    why = first_clash(profiles, "are on different hosts",
                      [&](size_t a, size_t b) { return profiles[a].host != profiles[b].host; });
  }
  if (why.empty() && traits.needs_gpu) why = first_obstacle(profiles, &Profile::why_no_gpu);
  if (why.empty() && link == nccl) why = first_obstacle(profiles, &Profile::why_no_nccl);
  if (!why.empty()) return why;
  if (link == ucx) return first_obstacle(profiles, &Profile::why_no_ucx);
  if (link == mpi && !profiles[0].has_mpi)
    return "the communicator was neither created by venturiCommInitMpi, nor split from one on that "
           "link";
  if (link == p2p) {
    return first_clash(profiles,
                       "have no peer access between their GPUs, or cannot see each other's",
                       [&](size_t a, size_t b) { return !have_peer_access(profiles, a, b); });
  }
  if (link != nccl) return {};
  return first_clash(
      profiles, "share a GPU, which NCCL refuses unless each has its own NCCL_HOSTID",
      [&](size_t a, size_t b) {
        return profiles[a].nccl_host == profiles[b].nccl_host && profiles[a].gpu == profiles[b].gpu;
      });
}

}  // namespace venturi
