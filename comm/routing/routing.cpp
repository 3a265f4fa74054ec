#include "comm/routing/routing.hpp"

#include <algorithm>

#include "codec/gpu/codec.hpp"
#include "comm/routing/pace.hpp"
#include "comm/routing/tuning.hpp"
#include "pipeline/engine/mailbox.hpp"

namespace venturi {
namespace {

using Profiles = std::span<const Profile>;
using enum LinkKind;

std::string first_obstacle(Profiles profiles, Obstacle Profile::* field) {
  for (size_t rank = 0; rank < profiles.size(); ++rank) {
    const std::string why = (profiles[rank].*field).str();
    if (!why.empty()) return concat("on rank ", rank, ": ", why);
  }
  return {};
}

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

bool have_peer_access(Profiles profiles, size_t a, size_t b) {
  return ((profiles[a].accessible >> b) & (profiles[b].accessible >> a) & 1) != 0;
}

/// Beside a program's NCCL, it is the way that NCCL would go.
LinkKind link_between(Profiles profiles, size_t a, size_t b) {
  const Profile& one = profiles[a];
  const Profile& other = profiles[b];
  if (one.host != other.host || (profiles[0].options.drop_in && one.nccl_host != other.nccl_host))
    return ucx;
  if (profiles.size() <= engine::max_ranks && have_peer_access(profiles, a, b)) return p2p;
  return one.nccl.has_shared_memory && other.nccl.has_shared_memory ? shm : ucx;
}

bool needs_network(Profiles profiles) {
  return !first_clash(profiles, "", [&](size_t a, size_t b) {
            return link_between(profiles, a, b) == ucx;
          }).empty();
}

std::string obstacle_to_nccl(Profiles profiles) {
  std::string why = first_obstacle(profiles, &Profile::why_no_gpu);
  if (why.empty()) why = first_obstacle(profiles, &Profile::why_no_nccl);
  if (!why.empty()) return why;
  return first_clash(
      profiles, "share a GPU, which NCCL refuses unless each has its own NCCL_HOSTID",
      [&](size_t a, size_t b) {
        return profiles[a].nccl_host == profiles[b].nccl_host && profiles[a].gpu == profiles[b].gpu;
      });
}

std::string obstacle_to_device_pacing(Profiles profiles) {
  if (profiles.size() <= engine::max_ranks) return {};
  return concat("device-paced links serve at most ", engine::max_ranks, " ranks");
}

/// Why `link` cannot join all the ranks, or nothing.
std::string obstacle_to(LinkKind link, Profiles profiles) {
  if (link == nccl) return obstacle_to_nccl(profiles);
  if (link == mpi) {
    return profiles[0].has_mpi ? ""
                               : "the communicator was neither created by venturiCommInitMpi, nor "
                                 "split from one on that link";
  }
  std::string why = obstacle_to_device_pacing(profiles);
  if (!why.empty()) return why;
  if (link == ucx) return first_obstacle(profiles, &Profile::why_no_ucx);
  why = first_clash(profiles, "are on different hosts",
                    [&](size_t a, size_t b) { return profiles[a].host != profiles[b].host; });
  if (!why.empty() || link == shm) return why;
  why = first_obstacle(profiles, &Profile::why_no_gpu);
  if (!why.empty()) return why;
  return first_clash(profiles, "have no peer access between their GPUs, or cannot see each other's",
                     [&](size_t a, size_t b) { return !have_peer_access(profiles, a, b); });
}

Routing all_to_nccl(HandOver why, std::string reason) {
  return {Routing::Pacing::none, {{nccl}}, {.everything = why}, std::move(reason)};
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
  routing.pacing = Routing::Pacing::host;
  return routing;
}

Routing one_link(LinkKind link, Profiles profiles, std::string reason) {
  if (link == nccl && profiles.size() > codec::gpu::max_operands) {
    return nccl_link_for_many_ranks(profiles);
  }
  if (link == nccl || link == mpi) return {Routing::Pacing::host, {{link}}, {}, std::move(reason)};
  return {Routing::Pacing::device,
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
void adapt_to_drop_in(Routing& routing, const Options& options) {
  if (routing.pacing == Routing::Pacing::host && options.link == automatic) {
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
  if (pacing != Pacing::device) return uses(mpi) ? "mpi" : "nccl";
  constexpr std::array<const char*, 8> mixtures = {"",    "p2p",     "shm",     "p2p+shm",
                                                   "ucx", "p2p+ucx", "shm+ucx", "p2p+shm+ucx"};
  return mixtures.at((uses(p2p) ? 1U : 0U) | (uses(shm) ? 2U : 0U) | (uses(ucx) ? 4U : 0U));
}

std::string Routing::describe() const {
  if (pacing == Pacing::none) return concat("everything is handed to NCCL, because ", reason);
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
  if (options.drop_in) adapt_to_drop_in(routing, options);
  routing.hand_over.keeps_reductions = options.deterministic;
  // The trial's tensor says nothing of a codec that was named for other data.
  routing.needs_trial =
      routing.small_bytes > 0 && asked == automatic && options.codec == Codec::automatic;
  if (routing.small_bytes > 0 && options.verdict) routing.follow(*options.verdict);
  return routing;
}

bool has_only_fast_links(const Routing& routing, Profiles profiles) {
  return routing.name() == name_of(p2p) && std::ranges::all_of(profiles, [&](const Profile& p) {
           return p.nvlink_to_all || p.gpu == profiles[0].gpu;
         });
}

size_t default_chunk_bytes(const Routing& routing, Profiles profiles, size_t interfaces) {
  if (routing.uses(mpi)) return tuning::cpu_chunk_bytes;
  if (has_only_fast_links(routing, profiles)) return tuning::fast_link_chunk_bytes;
  if (routing.name() != name_of(ucx)) return tuning::gpu_chunk_bytes;
  double fastest = 0;
  for (int rank = 0; rank < std::ssize(profiles); ++rank)
    fastest = std::max(fastest, known_network_rate(profiles, rank).value_or(0));
  return tuning::network_chunk_bytes(fastest, interfaces);
}

engine::SmLimits choose_sm_limits(const Routing& routing, Profiles profiles, int rank,
                                  size_t available) {
  const Profile& own = profiles[static_cast<size_t>(rank)];
  const auto sharers = static_cast<size_t>(std::ranges::count(profiles, own.gpu, &Profile::gpu));
  // A kernel whose peer on the same GPU finds no SM stalls until idle blocks leave. So each rank
  // keeps to its share, and by default the others' kernels of two communicators leave an SM free.
  const size_t share = std::max<size_t>(1, available / sharers);
  const size_t waiting = share / tuning::waiting_sms_divisor;
  if (const size_t asked = std::min(own.options.max_sms, share)) return {asked, asked, waiting};
  size_t most =
      sharers == 1 ? share : std::clamp<size_t>((available - 1) / (2 * sharers - 2), 1, share);
  if (own.nccl.max_blocks != 0) most = std::min(most, own.nccl.max_blocks);
  size_t needed = tuning::sms_for_network_of(known_network_rate(profiles, rank).value_or(0));
  if (routing.uses(shm) || routing.uses(p2p))
    needed = tuning::on_gpu_of(available, tuning::sms_for_pcie);
  if (routing.uses(p2p) && (sharers > 1 || own.nvlink_to_all))
    needed = tuning::on_gpu_of(available, tuning::sms_for_fast_link);
  return {std::min(needed, most), std::min(2 * needed, most), waiting};
}

}  // namespace venturi
