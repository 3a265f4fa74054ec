#include "comm/routing/routing.hpp"

#include <algorithm>
#include <mutex>
#include <set>

#include "comm/routing/obstacles.hpp"
#include "comm/routing/tuning.hpp"

namespace venturi {
namespace {

using enum LinkKind;

Routing all_to_nccl(HandOver why, std::string reason) {
  return {std::nullopt, nccl, bit_of(nccl), {.everything = why}, std::move(reason)};
}

Routing one_link(LinkKind link, Profiles profiles, std::string reason) {
  constexpr size_t most = tuning::most_ranks_on_nccl_link;
  if (link != nccl || profiles.size() <= most)
    return {traits_of(link).pacing, link, bit_of(link), {}, std::move(reason)};
  Routing routing = all_to_nccl(HandOver::many_ranks,
                                concat("the nccl link compresses for at most ", most, " ranks"));
  if (profiles[0].options.deterministic) routing.pacing = Pacing::host;
  return routing;
}

void hand_over_small_collectives(Routing& routing) {
  routing.small_bytes = routing.uses(ucx) || routing.uses(nccl) ? tuning::hand_over_between_hosts
                                                                : tuning::hand_over_within_host;
  routing.hand_over.verdict = Verdict::from(routing.small_bytes);
  routing.hand_over.verdict.from_bytes[Verdict::send] = 0;
}

/// A host-paced link can hang a program that completes under NCCL, so it has to be asked for.
void adapt_to_programs_nccl(Routing& routing, const Options& options) {
  if (routing.pacing == Pacing::host && options.link == automatic) {
    throw Error(Status::invalid_usage, "no device-paced link fits (", routing.reason,
                "); VENTURI_LINK=nccl opts in to the host-paced one");
  }
  if (!routing.hand_over.everything) hand_over_small_collectives(routing);
}

Routing link_per_pair(Profiles profiles, bool has_nccl) {
  Routing routing{Pacing::device,
                  automatic,
                  links_between(profiles),
                  {},
                  "GPUs of one host with peer access take p2p, other ranks of one host shm, and "
                  "ranks of different hosts ucx"};
  if (has_nccl && profiles.size() > 1) hand_over_small_collectives(routing);
  return routing;
}

/// Only deterministic reductions are ours.
Routing leave_to_nccl(Profiles profiles, HandOver why, std::string reason, bool has_pairs) {
  Routing routing = all_to_nccl(why, std::move(reason));
  if (!profiles[0].options.deterministic) return routing;
  const Routing own = has_pairs ? link_per_pair(profiles, false) : one_link(nccl, profiles, "");
  routing.pacing = own.pacing;
  routing.link = own.link;
  routing.used_links = own.used_links;
  return routing;
}

Routing choose_automatically(Profiles profiles) {
  const std::string no_nccl = obstacle_to(nccl, profiles);
  const std::string no_mpi = obstacle_to(mpi, profiles);
  const std::string no_gpu = first_obstacle(profiles, &Profile::why_no_gpu);
  if (!no_gpu.empty() && no_mpi.empty()) return one_link(mpi, profiles, no_gpu);
  if (no_nccl.empty() && profiles.size() > 1 &&
      std::ranges::all_of(profiles, &Profile::nvlink_to_all)) {
    return leave_to_nccl(profiles, HandOver::nvlink,
                         "all GPUs are joined by NVLink, which outruns the codec", true);
  }
  const bool needs_network = (links_between(profiles) & bit_of(ucx)) != 0;
  std::string no_pairs =
      needs_network ? obstacle_to(ucx, profiles) : obstacle_to_device_pacing(profiles);
  if (no_pairs.empty() && !no_nccl.empty() && no_mpi.empty() &&
      profiles.size() > tuning::most_ranks_that_can_all_pair)
    no_pairs = "among so many ranks, sends need NCCL beside the device-paced links";
  if (no_pairs.empty()) return link_per_pair(profiles, no_nccl.empty());
  // The nccl link would lose GPUDirect, and hold its caller, with no trial to show a gain.
  if (no_nccl.empty() && needs_network && is_on_fabric(profiles))
    return leave_to_nccl(profiles, HandOver::rdma,
                         concat("ucx cannot use the RDMA fabric: ", no_pairs), false);
  if (no_nccl.empty()) return one_link(nccl, profiles, no_pairs);
  if (no_mpi.empty()) return one_link(mpi, profiles, concat(no_pairs, "; ", no_nccl));
  throw Error(Status::invalid_usage, "no link can be had. Device-paced: ", no_pairs,
              ". nccl: ", no_nccl, ". mpi: ", no_mpi);
}

}  // namespace

void Routing::follow(const Verdict& verdict) {
  needs_trial = false;
  hand_over.verdict = verdict;
  if (verdict.least_bytes() != Verdict::never || hand_over.keeps_reductions) return;
  *this = all_to_nccl(HandOver::slower, "that is the verdict");
}

bool Routing::uses(LinkKind kind) const { return (used_links & bit_of(kind)) != 0; }

LinkKind Routing::between(Profiles profiles, size_t rank, size_t peer) const {
  return link != automatic ? link : link_between(profiles, rank, peer);
}

const char* Routing::name() const {
  std::string joined;
  for (size_t kind = 1; kind < link_names.size(); ++kind) {
    if (uses(static_cast<LinkKind>(kind)))
      joined += concat(joined.empty() ? "" : "+", link_names.at(kind));
  }
  static auto* const names = new std::set<std::string>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return names->insert(joined).first->c_str();
}

std::string Routing::describe() const {
  if (!pacing) return concat("everything is handed to NCCL, because ", reason);
  if (hand_over.everything) {
    return concat("link ", name(),
                  " for deterministic reductions; the rest is handed to NCCL, because ", reason);
  }
  std::string text = concat("link ", name(), ", because ", reason);
  if (needs_trial) return text + "; a trial decides what is handed to NCCL";
  if (small_bytes > 0) {
    text += concat("; NCCL is handed what is below the verdict ", to_text(hand_over.verdict),
                   hand_over.keeps_reductions ? " and reduces nothing" : "");
  }
  return text;
}

bool may_use_ucx(Profiles profiles) {
  const LinkKind asked = profiles[0].options.link;
  if (asked != automatic) return asked == ucx;
  return (links_between(profiles) & bit_of(ucx)) != 0 && choose_automatically(profiles).uses(ucx);
}

Routing choose_routing(Profiles profiles) {
  const LinkKind asked = profiles[0].options.link;
  const std::string obstacle = asked == automatic ? "" : obstacle_to(asked, profiles);
  if (!obstacle.empty()) {
    throw Error(Status::invalid_usage, "the ", name_of(asked), " link cannot be had: ", obstacle);
  }
  Routing routing = asked == automatic ? choose_automatically(profiles)
                                       : one_link(asked, profiles, "it was asked for");
  const Options& options = profiles[0].options;
  if (options.policies.uses_programs_nccl) adapt_to_programs_nccl(routing, options);
  routing.hand_over.keeps_reductions = options.deterministic;
  // The trial's tensor says nothing of a codec that was named for other data.
  routing.needs_trial =
      routing.small_bytes > 0 && asked == automatic && options.codec == Codec::automatic;
  if (routing.small_bytes > 0 && options.verdict) routing.follow(*options.verdict);
  return routing;
}

// Sends to others go to NCCL, and history's grants need a ring to each receiver.
bool joins_all_pairs(const Routing& routing, Profiles profiles) {
  if (routing.pacing != Pacing::device || profiles.size() <= tuning::most_ranks_that_all_pair)
    return true;
  return profiles.size() <= tuning::most_ranks_that_can_all_pair &&
         (!routing.has_nccl() || all_have_history(profiles));
}

std::vector<int> peers_of(const Routing& routing, Profiles profiles, int rank) {
  if (!joins_all_pairs(routing, profiles)) return topology_of(profiles).neighbours_of(rank);
  std::vector<int> peers;
  for (int peer = 0; peer < std::ssize(profiles); ++peer) {
    if (peer != rank) peers.push_back(peer);
  }
  return peers;
}

std::vector<int> peers_on(LinkKind link, const Routing& routing, Profiles profiles, int rank) {
  std::vector<int> peers = peers_of(routing, profiles, rank);
  std::erase_if(peers, [&](int peer) {
    return routing.between(profiles, static_cast<size_t>(rank), static_cast<size_t>(peer)) != link;
  });
  return peers;
}

}  // namespace venturi
