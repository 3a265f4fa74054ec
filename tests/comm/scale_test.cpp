#include <fstream>
#include <future>
#include <numeric>
#include <ranges>

#include "base/pci.hpp"
#include "comm/bootstrap/branches.hpp"
#include "comm/bootstrap/rendezvous.hpp"
#include "comm/routing/pace.hpp"
#include "comm/routing/staging.hpp"
#include "pipeline/transport/net/interface.hpp"
#include "tests/comm/cluster.hpp"
#include "tests/harness/harness.hpp"

namespace venturi::test {
namespace {

std::vector<u64> paths_of(std::vector<Profile> profiles) {
  place_ranks(profiles);
  const Topology topology = topology_of(profiles);
  std::vector<u64> paths(profiles.size());
  for (size_t rank = 0; rank < paths.size(); ++rank)
    paths[rank] = topology.path_of(static_cast<int>(rank));
  return paths;
}

/// Runs `rank(its bootstrap)` in a thread for each of the `callers`, and returns each one's error.
std::vector<std::string> meet(const std::vector<int>& callers,
                              const std::function<void(Bootstrap&)>& rank) {
  const ScopedVariable interface("NCCL_SOCKET_IFNAME", "lo");
  const UniqueId id = open_rendezvous();
  const auto call = [&](int number) -> std::string {
    try {
      rank(*join_rendezvous(id, number, static_cast<int>(callers.size()), 30));
      return {};
    } catch (const Error& error) {
      return error.what();
    }
  };
  std::vector<std::future<std::string>> threads;
  threads.reserve(callers.size());
  for (const int number : callers) threads.push_back(std::async(std::launch::async, call, number));
  std::vector<std::string> errors(callers.size());
  std::ranges::transform(threads, errors.begin(), &std::future<std::string>::get);
  return errors;
}

}  // namespace

TEST_CASE("islands follow sockets, switches and NVLink, where those part the GPUs", "[comm]") {
  using Paths = std::vector<u64>;
  std::vector<Profile> profiles = cluster(1, 4);
  for (u32 rank = 0; rank < 4; ++rank) profiles[rank].root_port = rank;
  CHECK(paths_of(profiles) == Paths{0, 0, 0, 0});
  profiles[1].socket = profiles[2].socket = profiles[3].socket = 1;
  CHECK(paths_of(profiles) == Paths{1, 2, 2, 2});
  profiles[3].root_port = 1;
  CHECK(paths_of(profiles) == Paths{1, 0x102, 0x202, 0x102});
  profiles[2].first_by_nvlink = 0;
  CHECK(paths_of(profiles) == Paths{1, 2, 1, 2});
  profiles[1].gpu.reset();
  CHECK(paths_of(profiles) == Paths{0, 0, 0, 0});

  profiles = cluster(4, 2);
  for (const u32 rank : {1, 2, 3, 5, 6, 7}) profiles[rank].first_by_nvlink = rank - 1;
  CHECK(paths_of(profiles) == Paths{1, 1, 1, 1, 2, 2, 2, 2});
}

TEST_CASE("beside slower hops, those over NVLink go raw", "[comm]") {
  std::vector<Profile> profiles = cluster(1, 4);
  profiles[1].first_by_nvlink = 0;
  profiles[3].first_by_nvlink = 2;
  place_ranks(profiles);
  const std::vector<Route> routes = routes_from(choose_routing(profiles), profiles, 0, 16);
  CHECK(routes[1].allowed.on_gpu == 0);
  CHECK(routes[2].allowed.on_gpu != 0);
  CHECK(routes[0].allowed.on_gpu == routes[2].allowed.on_gpu);
}

TEST_CASE("a GPU takes the RDMA ports that are nearest to it", "[comm]") {
  namespace fs = std::filesystem;
  const fs::path root = fs::temp_directory_path() / concat("venturi-sys-", getpid());
  const auto write = [&](const fs::path& file, const std::string& text) {
    fs::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text;
  };
  const auto plug = [&](const fs::path& link, const std::string& place, int node) {
    write("devices/" + place + "/numa_node", concat(node, '\n'));
    fs::create_directories((root / link).parent_path());
    fs::create_directory_symlink(root / "devices" / place, root / link);
  };
  for (int node = 0; node < 4; ++node) {
    write(concat("devices/system/node/node", node, "/cpulist"),
          concat(8 * node, '-', 8 * node + 7));
    write(concat("devices/system/cpu/cpu", 8 * node, "/topology/physical_package_id"),
          concat(node / 2));
  }
  plug("class/infiniband/a/device", "pci0000:00/0000:00:01.0/0000:01:00.0/0000:03:00.0", 0);
  plug("class/infiniband/b/device", "pci0000:00/0000:00:02.0/0000:05:00.0", 0);
  plug("class/infiniband/c/device", "pci0000:c0/0000:c0:01.0/0000:c1:00.0", 3);
  plug("bus/pci/devices/0000:0a:00.0", "pci0000:00/0000:00:01.0/0000:01:00.0/0000:0a:00.0", 0);
  plug("bus/pci/devices/0000:41:00.0", "pci0000:40/0000:40:01.0/0000:41:00.0", 1);
  plug("bus/pci/devices/0000:81:00.0", "pci0000:80/0000:80:01.0/0000:81:00.0", 2);
  using Ports = std::vector<std::string>;
  const auto ports_for = [&](const char* gpu) {
    return nearest_ports({"a:1", "b:1", "b:2", "c:1"}, pci_place_of(gpu, root), root);
  };
  CHECK(ports_for("0000:0A:00.0") == Ports{"a:1"});
  CHECK(ports_for("0000:41:00.0") == Ports{"a:1", "b:1", "b:2"});
  CHECK(ports_for("0000:81:00.0") == Ports{"c:1"});
  CHECK(pci_place_of("0000:81:00.0", root).root_port() == "0000:80:01.0");
  CHECK(pci_place_of("0000:81:00.0", root).socket == 1);
  CHECK(pci_place_of("unknown", root).path.empty());
  fs::remove_all(root);
}

TEST_CASE("1,024 ranks have chunks of 256 KiB in the default staging", "[comm]") {
  std::vector<Profile> profiles = cluster(128, 8);
  const bool is_drop_in = GENERATE(false, true);
  for (Profile& profile : profiles) {
    profile.options.policies = {.uses_programs_nccl = is_drop_in, .buffers_like_nccl = is_drop_in};
    profile.socket = is_drop_in ? profile.local_rank / 4 : 0;
  }
  const Routing routing = choose_routing(profiles);
  std::vector<Needs> needs;
  for (int rank = 0; rank < 1024; rank += rank < 64 ? 1 : 37)
    needs.push_back(needs_of(routing, profiles, rank));
  const u32 loops = topology_of(profiles).loops();
  CHECK(geometry_for({.ranks = 1024, .loops = loops}, routing, profiles, needs, 1).chunk_bytes >=
        256 * kib);
  CHECK(std::ranges::max(needs, {}, &Needs::peers).peers <= 21);
}

TEST_CASE("rings on a slow network are longer for deltas, where that costs no chunk its size",
          "[comm]") {
  const auto rings = [](size_t hosts, const auto& change) {
    std::vector<Profile> profiles = cluster(hosts, 1);
    for (Profile& profile : profiles) change(profile);
    const Routing routing = choose_routing(profiles);
    const std::array needs = {needs_of(routing, profiles, 0)};
    const Geometry geometry =
        geometry_for({.ranks = static_cast<int>(hosts), .loops = topology_of(profiles).loops()},
                     routing, profiles, needs, 1);
    CHECK(needs[0].staging_bytes(geometry) <= profiles[0].options.staging_bytes);
    return concat(geometry.slots, " of ", geometry.chunk_bytes / kib, "K");
  };
  CHECK(rings(2, [](Profile&) {}) == "8 of 1024K");
  CHECK(rings(4, [](Profile&) {}) == "4 of 1024K");
  CHECK(rings(4, [](Profile& p) { p.options.staging_bytes = 256 * mib; }) == "8 of 1024K");
  CHECK(rings(2, [](Profile& p) { p.options.chunk_bytes = mib; }) == "4 of 1024K");
  CHECK(rings(2, [](Profile& p) { p.options.policies.uses_programs_nccl = true; }) == "4 of 1024K");
  CHECK(rings(2, [](Profile& p) {
          p.options.link_gbps = 100;
          p.options.staging_bytes = 1024 * mib;
        }) == "4 of 4096K");
}

TEST_CASE("all pairs have rings among few ranks, and where sends or history need them", "[comm]") {
  const auto all_pair = [](const std::vector<Profile>& profiles) {
    return peers_of(choose_routing(profiles), profiles, 9).size() + 1 == profiles.size();
  };
  CHECK(all_pair(cluster(4, 8)));
  std::vector<Profile> profiles = cluster(8, 8);
  CHECK_FALSE(all_pair(profiles));
  for (Profile& profile : profiles) profile.options.history_bytes = mib;
  CHECK(all_pair(profiles));
  profiles = cluster(8, 8);
  profiles[3].why_no_nccl = Obstacle("no NCCL");
  CHECK(all_pair(profiles));
}

TEST_CASE("every rank has one place in the tree of a creation", "[comm]") {
  const int ranks = GENERATE(1, 32, 33, 1100, 4096);
  std::vector<int> heads;
  const std::function<void(const Branch&)> visit = [&](const Branch& branch) {
    CHECK(branch.children().size() <= Branch::most_children);
    for (const Branch& child : branch.children()) {
      heads.push_back(child.head);
      CHECK(Branch::of(child.head, ranks).parent == branch.head);
      visit(child);
    }
  };
  visit({.end = ranks});
  CHECK(std::ranges::equal(heads, std::views::iota(0, ranks)));
}

TEST_CASE("many ranks gather along that tree, and all hear what went wrong", "[comm]") {
  std::vector<int> callers(100);
  std::iota(callers.begin(), callers.end(), 0);
  const auto gather = [&](Bootstrap& ranks) {
    if (ranks.gather(ranks.rank()) != callers) throw Error(Status::internal_error, "out of order");
  };
  for (const std::string& error : meet(callers, gather)) CHECK(error == "");
  const auto leave = [&](Bootstrap& ranks) {
    if (ranks.rank() == 50) throw Error(Status::internal_error, "it gave up");
    gather(ranks);
  };
  for (const std::string& error : meet(callers, leave))
    CHECK_THAT(error, mentions("gave up") || mentions("connecting"));
  callers.back() = 50;
  const std::vector<std::string> errors = meet(callers, gather);
  CHECK(std::ranges::count(errors, "") == 0);
  CHECK(std::ranges::count(errors, "two callers joined as rank 50") >= 2);
}

}  // namespace venturi::test
