// What one rank of a large job spends on set-up and on planning, without any other. Ranks are 8 to
// a host.
#include <algorithm>
#include <iostream>

#include "base/waiting.hpp"
#include "comm/calls/plans.hpp"
#include "comm/fallback/buffering.hpp"
#include "comm/routing/pace.hpp"
#include "comm/routing/staging.hpp"
#include "tests/comm/cluster.hpp"

namespace venturi::test {
namespace {

double median_milliseconds(const std::function<void()>& work) {
  std::array<double, 21> times{};
  for (double& time : times) {
    const Deadline watch(0);
    work();
    time = 1e3 * watch.elapsed_seconds();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void measure(int ranks) {
  std::vector<Profile> profiles = cluster(static_cast<size_t>(ranks) / 8, 8);
  const int rank = 7;
  Needs needs;
  Geometry geometry;
  const double set_up = median_milliseconds([&] {
    place_ranks(profiles);
    check_same_options(profiles);
    const Routing routing = choose_routing(profiles);
    needs = needs_of(routing, profiles, rank);
    const u32 loops = topology_of(profiles).loops();
    geometry = geometry_for({.rank = rank, .ranks = ranks, .loops = loops}, routing, profiles,
                            std::vector(profiles.size(), needs), 1);
    ucx_stripes(profiles);
    shortfall_of(routing, profiles, geometry);
    routes_from(routing, profiles, rank, choose_sm_limits(routing, profiles, rank, 132).light);
  });
  const Topology topology = topology_of(profiles);
  std::vector<u8> buffer(256 * mib);
  const Operation allreduce{{.count = buffer.size(), .kind = OperationKind::allreduce},
                            every_rank,
                            {buffer.data()},
                            {buffer.data()}};
  const double planning = median_milliseconds([&] { plan_group(rank, topology, {&allreduce, 1}); });
  const double flat = median_milliseconds([&] {
    std::ignore =
        engine::ProgramBuilder({}, {{allreduce}, plan_group(rank, topology, {&allreduce, 1})})
            .build();
  });
  std::cout << ranks << " ranks: " << needs.peers << " neighbours, chunks of "
            << geometry.chunk_bytes / kib << " KiB, set-up " << set_up
            << " ms, an allreduce's plan " << planning << " ms, with its program " << flat
            << " ms\n";
}

}  // namespace
}  // namespace venturi::test

int main() try {
  for (const int ranks : {64, 256, 1024, 4096}) venturi::test::measure(ranks);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
