#include "comm/routing/pace.hpp"

#include <algorithm>

#include "codec/catalog.hpp"
#include "comm/routing/tuning.hpp"

namespace venturi {
namespace {

using enum LinkKind;

/// In GB/s.
struct Rate {
  double value;
  bool known;
};

/// `host_gbps` is 0 if it is not known.
std::optional<double> network_rate(Profiles profiles, const Profile& own, double host_gbps) {
  if (own.options.link_gbps > 0) return own.options.link_gbps / 8;
  const size_t neighbours = own.local_ranks;
  if (host_gbps == 0 || neighbours == profiles.size()) return std::nullopt;
  return host_gbps / 8 / static_cast<double>(neighbours);
}

Rate rate_between(const Routing& routing, Profiles profiles, size_t rank, size_t peer) {
  const Profile& own = profiles[rank];
  const Profile& other = profiles[peer];
  const LinkKind link = routing.between(profiles, rank, peer);
  if (own.options.link_gbps > 0 || own.host != other.host) {
    const std::optional<double> known = known_network_rate(profiles, static_cast<int>(rank));
    return {known.value_or(tuning::presumed_network_rate), known.has_value()};
  }
  if (link == LinkKind::ucx || (link == LinkKind::nccl && own.nccl_host != other.nccl_host)) {
    return {tuning::presumed_network_rate, false};
  }
  const bool direct = link == LinkKind::p2p || link == LinkKind::nccl;
  // Where slower hops set the pace, coding for NVLink would only take SMs from them.
  if (direct && rank != peer && own.nvlink_island == other.nvlink_island && !own.nvlink_to_all)
    return {tuning::presumed_fast_link_rate, true};
  const bool fast = direct && (own.nvlink_to_all || own.gpu == other.gpu);
  return {fast ? tuning::presumed_fast_link_rate : tuning::presumed_pcie_rate, false};
}

codec::SchemeSet affordable(Rate rate, size_t sms) {
  // A mere presumption does not turn off the scheme that the defaults are sized for.
  const codec::SchemeSet kept = rate.known ? 0 : codec::only(codec::Scheme::floats);
  return codec::schemes_that_outrun(rate.value, sms) | kept;
}

}  // namespace

std::optional<double> known_network_rate(Profiles profiles, int rank) {
  const Profile& own = profiles[static_cast<size_t>(rank)];
  return network_rate(profiles, own, std::max(own.network_gbps, own.measured_gbps));
}

std::vector<Route> routes_from(const Routing& routing, Profiles profiles, int rank, size_t sms) {
  const auto own = static_cast<size_t>(rank);
  const auto route_to = [&](size_t peer) -> Route {
    const Rate rate = rate_between(routing, profiles, own, peer);
    // A peer without a GPU has to decode on its CPU.
    return {
        routing.between(profiles, own, peer),
        profiles[peer].host != profiles[own].host,
        {.on_gpu = affordable(rate, profiles[peer].gpu ? sms : 0), .on_cpu = affordable(rate, 0)},
        routing.pacing == Pacing::host ? 0
                                       : profiles[own].options.raw_below_bytes.value_or(
                                             tuning::least_coded_bytes(rate.value))};
  };
  std::vector<Route> routes(profiles.size());
  routes[own] = route_to(own);
  const auto pace_of = [&](size_t peer) {
    return std::pair(!routes[peer].leaves_host, rate_between(routing, profiles, own, peer).value);
  };
  size_t slowest = own;
  for (const int number : peers_of(routing, profiles, rank)) {
    const auto peer = static_cast<size_t>(number);
    routes[peer] = route_to(peer);
    if (pace_of(peer) < pace_of(slowest)) slowest = peer;
  }
  // A loop carries what also goes that way, or keeps pace with that.
  routes[own].allowed = routes[slowest].allowed;
  routes[own].least_coded_bytes = routes[slowest].least_coded_bytes;
  return routes;
}

// The trial's rate does not count: it may be that of NCCL's one thread.
StripeLimits ucx_stripes(Profiles profiles) {
  static_assert(most_ucx_threads <= Geometry::usual_slots, "a further stripe would be idle");
  StripeLimits limits{most_ucx_threads, most_ucx_threads};
  for (const Profile& own : profiles) {
    const size_t cores = std::min<size_t>(own.cores.own, own.cores.of_host / own.local_ranks);
    // On a fabric no core copies, and each stripe would register the rings anew.
    const size_t usual =
        own.has_rdma ? 1
                     : tuning::stripes_for(network_rate(profiles, own, own.network_gbps), cores);
    const size_t asked = own.options.ucx_threads;
    limits.least = std::min(limits.least, asked != 0 ? asked : usual);
    if (asked != 0) limits.most = std::min(limits.most, asked);
  }
  return limits;
}

size_t least_searched_bytes(const Profile& own, std::span<const Route> routes) {
  u64 least = own.gpu ? mib : 0;
  for (const Route& route : routes) {
    if (route.link != automatic) least = std::min(least, route.least_coded_bytes);
  }
  return tuning::search_delay * least;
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

bool has_only_pcie(const Routing& routing, Profiles profiles) {
  return routing.pacing == Pacing::device && !routing.uses(ucx) &&
         !has_only_fast_links(routing, profiles);
}

engine::SmLimits choose_sm_limits(const Routing& routing, Profiles profiles, int rank,
                                  size_t available) {
  const Profile& own = profiles[static_cast<size_t>(rank)];
  const auto sharers = static_cast<size_t>(std::ranges::count(profiles, own.gpu, &Profile::gpu));
  // A kernel whose peer on the same GPU finds no SM stalls until idle blocks leave. So each rank
  // keeps to its share, and by default the others' kernels of two communicators leave an SM free.
  const size_t share = std::max<size_t>(1, available / sharers);
  const size_t waiting = share / tuning::waiting_sms_divisor;
  if (const size_t asked = std::min(own.options.max_sms, share))
    return {asked, asked, waiting, asked};
  size_t most =
      sharers == 1 ? share : std::clamp<size_t>((available - 1) / (2 * sharers - 2), 1, share);
  if (own.nccl.max_blocks != 0) most = std::min(most, own.nccl.max_blocks);
  size_t needed = tuning::sms_for_network_of(known_network_rate(profiles, rank).value_or(0));
  if (routing.uses(shm) || routing.uses(p2p))
    needed = tuning::on_gpu_of(available, tuning::sms_for_pcie);
  if (routing.uses(p2p) && (sharers > 1 || own.nvlink_to_all))
    needed = tuning::on_gpu_of(available, tuning::sms_for_fast_link);
  const size_t deltas = std::max(2 * needed, tuning::on_gpu_of(available, tuning::sms_for_deltas));
  return {std::min(needed, most), std::min(2 * needed, most), waiting, std::min(deltas, most)};
}

}  // namespace venturi
