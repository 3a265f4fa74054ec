#include "comm/routing/routing.hpp"

#include <algorithm>
#include <mutex>
#include <set>

#include "codec/gpu/codec.hpp"
#include "comm/routing/obstacles.hpp"
#include "comm/routing/tuning.hpp"

namespace venturi {
namespace {

using enum LinkKind;

Routing all_to_nccl(HandOver why, std::string reason) {
  return {std::nullopt, {{nccl}}, {.everything = why}, std::move(reason)};
}

Routing nccl_link_for_many_ranks(Profiles profiles) {
  constexpr size_t most = codec::gpu::max_operands;
  Routing routing = all_to_nccl(HandOver::many_ranks,
                                concat("the nccl link compresses for at most ", most, " ranks"));
  if (!profiles[0].options.deterministic) return routing;
  if (topology_of(profiles).widest_level() > most) {
    throw Error(Status::invalid_usage,
                "deterministic reductions (VENTURI_DETERMINISTIC) take at most ", most,
                " hosts of ", most, " ranks");
  }
  routing.pacing = Pacing::host;
  return routing;
}

Routing one_link(LinkKind link, Profiles profiles, std::string reason) {
  if (link == nccl && profiles.size() > codec::gpu::max_operands) {
    return nccl_link_for_many_ranks(profiles);
  }
  if (traits_of(link).pacing == Pacing::host)
    return {Pacing::host, {{link}}, {}, std::move(reason)};
  return {Pacing::device,
          std::vector(profiles.size(), std::vector(profiles.size(), link)),
          {},
          std::move(reason)};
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
  Routing routing = one_link(ucx, profiles,
                             "GPUs of one host with peer access take p2p, other ranks of one host "
                             "shm, and ranks of different hosts ucx");
  for (size_t a = 0; a < profiles.size(); ++a) {
    for (size_t b = 0; b < profiles.size(); ++b) {
      routing.links[a][b] = link_between(profiles, a, b);
    }
  }
  if (has_nccl && profiles.size() > 1) hand_over_small_collectives(routing);
  return routing;
}

/// Only deterministic reductions are ours.
Routing leave_to_nccl(Profiles profiles, HandOver why, std::string reason, bool has_pairs) {
  Routing routing = all_to_nccl(why, std::move(reason));
  if (!profiles[0].options.deterministic) return routing;
  const Routing own = has_pairs ? link_per_pair(profiles, false) : one_link(nccl, profiles, "");
  routing.pacing = own.pacing;
  routing.links = own.links;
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
  const bool several_hosts = needs_network(profiles);
  const std::string no_pairs =
      several_hosts ? obstacle_to(ucx, profiles) : obstacle_to_device_pacing(profiles);
  if (no_nccl.empty() && several_hosts && std::ranges::all_of(profiles, &Profile::has_rdma)) {
    return leave_to_nccl(profiles, HandOver::rdma,
                         "on an RDMA fabric, staging through the host would lose GPUDirect",
                         no_pairs.empty());
  }
  if (no_pairs.empty()) return link_per_pair(profiles, no_nccl.empty());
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

bool Routing::uses(LinkKind link) const {
  if (links.size() == 1) return links[0][0] == link;
  for (size_t b = 1; b < links.size(); ++b) {
    if (std::count(links[b].data(), links[b].data() + b, link) > 0) return true;
  }
  return false;
}

const char* Routing::name() const {
  std::string joined;
  for (size_t link = 1; link < link_names.size(); ++link) {
    if (uses(static_cast<LinkKind>(link)))
      joined += concat(joined.empty() ? "" : "+", link_names.at(link));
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
  return needs_network(profiles) && choose_automatically(profiles).uses(ucx);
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

}  // namespace venturi
