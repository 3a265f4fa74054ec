#include "comm/routing/routing.hpp"

#include "base/parse.hpp"
#include "codec/catalog.hpp"
#include "comm/calls/pinning.hpp"
#include "comm/fallback/buffering.hpp"
#include "comm/routing/pace.hpp"
#include "pipeline/transport/ipc/peer_probe.hpp"
#include "tests/comm/cluster.hpp"
#include "tests/harness/harness.hpp"

namespace venturi::test {
namespace {

using enum LinkKind;

std::string name_for(const std::vector<Profile>& profiles) {
  return choose_routing(profiles).name();
}

}  // namespace

TEST_CASE("auto chooses for each pair of ranks", "[comm]") {
  std::vector<Profile> profiles = cluster(2, 2);
  profiles[3].accessible = 0b10;
  const Routing routing = choose_routing(profiles);
  CHECK(routing.pacing == Pacing::device);
  CHECK(routing.between(profiles, 0, 1) == p2p);
  CHECK(routing.between(profiles, 2, 3) == shm);
  CHECK(routing.between(profiles, 3, 2) == shm);
  CHECK(routing.between(profiles, 1, 2) == ucx);
  CHECK_THAT(routing.describe(), mentions("p2p+shm+ucx") && mentions("handed to NCCL"));
  CHECK(may_use_ucx(profiles));
  CHECK_FALSE(may_use_ucx(cluster(1, 4)));
}

TEST_CASE("auto leaves out the schemes that are too slow for each link", "[comm]") {
  std::vector<Profile> profiles = cluster(2, 2);
  const auto allowed = [&](size_t peer, bool on_gpu = true) {
    const Routing routing = choose_routing(profiles);
    const codec::Allowed sets =
        routes_from(routing, profiles, 0, choose_sm_limits(routing, profiles, 0, 132).light)[peer]
            .allowed;
    std::vector<std::string_view> names;
    for (size_t i = 1; i < codec::codec_names().size(); ++i) {
      const auto codec = static_cast<Codec>(i);
      if (((on_gpu ? sets.on_gpu : sets.on_cpu) & codec::only(codec::scheme_of(codec))) != 0)
        names.push_back(name_of(codec));
    }
    return listed(names);
  };
  const std::string all = "float, cascaded, decimal, huffman, lz4, lz4-huffman";
  CHECK(allowed(1) == "float, cascaded, decimal");
  CHECK(allowed(2) == all);
  CHECK(allowed(2, false) == "float");

  profiles[0].network_gbps = 400;  // For two ranks.
  CHECK(allowed(2) == "float, cascaded, decimal");
  CHECK(allowed(2, false) == "");
  profiles[0].options.link_gbps = 0.1;
  CHECK(allowed(1) == all);
  CHECK(allowed(2, false) == all);

  profiles = cluster(2, 1);
  CHECK(allowed(1) == "float, cascaded, decimal, huffman");
  profiles[0].network_gbps = 200;
  CHECK(allowed(1) == "float");
  profiles[0].network_gbps = 3200;
  CHECK(allowed(1) == "");
}

TEST_CASE("the faster the link, the longer the messages that are left raw", "[comm]") {
  std::vector<Profile> profiles = cluster(2, 2);
  const auto least_coded = [&](size_t peer) {
    return routes_from(choose_routing(profiles), profiles, 0, 16)[peer].least_coded_bytes;
  };
  CHECK(least_coded(2) > 16 * kib);
  CHECK(least_coded(2) < 64 * kib);
  CHECK(least_coded(0) == least_coded(2));
  CHECK(least_coded(1) > 512 * kib);
  profiles[0].options.link_gbps = 1e6;
  CHECK(least_coded(2) == mib);
  profiles[0].options.raw_below_bytes = 0;
  CHECK(least_coded(2) == 0);
}

TEST_CASE("auto steps aside for NVLink, tries RDMA, and does without what is missing", "[comm]") {
  std::vector<Profile> profiles = cluster(1, 8);
  for (Profile& profile : profiles) profile.nvlink_to_all = true;
  CHECK_FALSE(choose_routing(profiles).pacing);
  profiles[5].why_no_nccl = Obstacle("no NCCL");
  CHECK(name_for(profiles) == "p2p");
  CHECK(choose_routing(profiles).small_bytes == 0);

  profiles = cluster(2, 1);
  for (Profile& profile : profiles) profile.has_rdma = true;
  CHECK(name_for(profiles) == "ucx");
  CHECK(choose_routing(profiles).needs_trial);
  CHECK(ucx_stripes(profiles).least == 1);
  profiles[1].why_no_ucx = Obstacle("too old");
  CHECK(choose_routing(profiles).hand_over.everything == HandOver::rdma);
  CHECK_THAT(choose_routing(profiles).describe(), mentions("RDMA fabric: on rank 1: too old"));
  CHECK_FALSE(may_use_ucx(profiles));

  profiles = cluster(2, 1);
  profiles[1].why_no_ucx = Obstacle("no UCX");
  CHECK_THAT(choose_routing(profiles).describe(),
             mentions("link nccl") && mentions("on rank 1: no UCX"));
  profiles[0].why_no_nccl = Obstacle("no NCCL");
  CHECK(name_for(profiles) == "mpi");
  profiles[0].has_mpi = false;
  CHECK_THROWS_WITH(choose_routing(profiles), mentions("no UCX") && mentions("no NCCL"));

  profiles = cluster(1, 2);
  profiles[1] = {.has_mpi = true, .why_no_gpu = Obstacle("no GPU")};
  CHECK(name_for(profiles) == "mpi");
  profiles[0].has_mpi = false;
  CHECK(name_for(profiles) == "shm");

  profiles = cluster(9, 8);
  CHECK(name_for(profiles) == "p2p+ucx");
  profiles[0].why_no_nccl = Obstacle("no NCCL");
  CHECK(name_for(profiles) == "mpi");
  CHECK_FALSE(choose_routing(cluster(513, 8)).pacing);
}

TEST_CASE("what is handed over depends on the size, and on the deterministic option", "[comm]") {
  using enum OperationKind;
  const auto reason = [](std::vector<Profile> profiles, bool deterministic, OperationKind kind,
                         u64 bytes) {
    profiles[0].options.deterministic = deterministic;
    const Routing routing = choose_routing(profiles);
    const auto why = routing.hand_over.reason_for(kind, bytes);
    CHECK((why || routing.pacing != std::nullopt));
    return why;
  };
  std::vector<Profile> nvlink = cluster(1, 8);
  for (Profile& profile : nvlink) profile.nvlink_to_all = true;
  for (const OperationKind kind :
       {allreduce, reducescatter, reduce, allgather, broadcast, alltoall}) {
    CAPTURE(name_of(kind));
    CHECK((reason(cluster(2, 2), false, kind, 1000) == HandOver::small) == (kind != alltoall));
    CHECK_FALSE(reason(cluster(2, 2), false, kind, mib));
    CHECK((reason(nvlink, false, kind, mib) == HandOver::nvlink));
    CHECK((reason(cluster(513, 8), false, kind, mib) == HandOver::many_ranks));
    for (const auto& profiles : {cluster(2, 2), nvlink, cluster(513, 8)}) {
      CHECK(reason(profiles, true, kind, 1000) ==
            (is_reduction(kind) ? std::nullopt : reason(profiles, false, kind, 1000)));
    }
  }
}

TEST_CASE("a trial decides unless the options do", "[comm]") {
  using enum OperationKind;
  const auto routing_with = [](const Options& options) {
    std::vector<Profile> profiles = cluster(2, 1);
    profiles[0].options = options;
    return choose_routing(profiles);
  };
  CHECK(routing_with({}).needs_trial);
  CHECK_FALSE(routing_with({.link = ucx, .policies = {.uses_programs_nccl = true}}).needs_trial);
  CHECK_FALSE(routing_with({.codec = Codec::none}).needs_trial);

  const Routing pinned = routing_with({.verdict = parse_verdict("", "allreduce=4M,send=1M")});
  CHECK_FALSE(pinned.needs_trial);
  CHECK(pinned.hand_over.reason_for(allreduce, 4 * mib - 1) == HandOver::small);
  CHECK_FALSE(pinned.hand_over.reason_for(allreduce, 4 * mib));
  CHECK(pinned.hand_over.reason_for(broadcast, 1024 * mib) == HandOver::slower);
  CHECK_FALSE(pinned.hand_over.reason_for(send, 1));

  const Verdict never = Verdict::from(Verdict::never);
  CHECK_FALSE(routing_with({.verdict = never}).pacing);
  const Routing exact = routing_with({.verdict = never, .deterministic = true});
  CHECK_FALSE(exact.hand_over.reason_for(allreduce, 1));
  CHECK(exact.hand_over.reason_for(recv, mib) == HandOver::slower);
}

TEST_CASE("a drop-in takes a host-paced link only if it is asked for", "[comm]") {
  std::vector<Profile> profiles = cluster(2, 1);
  profiles[1].why_no_ucx = Obstacle("no UCX");
  profiles[0].options.policies.uses_programs_nccl = true;
  CHECK_THROWS_WITH(choose_routing(profiles), mentions("no UCX") && mentions("VENTURI_LINK=nccl"));
  profiles[1].why_no_ucx = {};
  for (const LinkKind link : {nccl, ucx}) {
    profiles[0].options.link = link;
    CHECK(name_for(profiles) == name_of(link));
    CHECK(choose_routing(profiles).small_bytes > 4 * kib);
  }
}

TEST_CASE("a drop-in goes the ways that NCCL's settings leave", "[comm]") {
  std::vector<Profile> profiles = cluster(1, 3);
  profiles[2].nccl_host = 1;
  CHECK(name_for(profiles) == "p2p");
  profiles[0].options.policies.uses_programs_nccl = true;
  CHECK(name_for(profiles) == "p2p+ucx");
  profiles[1].accessible = 0b10;
  CHECK(name_for(profiles) == "shm+ucx");
  profiles[2].nccl_host = 0;
  profiles[1].nccl.has_shared_memory = false;
  CHECK(may_use_ucx(profiles));
  CHECK(peers_on(ucx, choose_routing(profiles), profiles, 0) == std::vector{1});
  CHECK(peers_on(p2p, choose_routing(profiles), profiles, 0) == std::vector{2});
}

TEST_CASE("NCCL's variables for peer access and shared memory are read as NCCL reads them",
          "[comm]") {
  using enum GpuDistance;
  const auto level_with = [](const char* name, const char* value) {
    const ScopedVariable setting(name, value);
    return read_nccl_settings().peer_access_within;
  };
  CHECK(level_with("NCCL_P2P_DISABLE", "0") == switches);
  CHECK_FALSE(level_with("NCCL_P2P_DISABLE", "1"));
  CHECK_FALSE(level_with("NCCL_P2P_LEVEL", "LOC"));
  CHECK_FALSE(level_with("NCCL_P2P_LEVEL", "0"));
  CHECK(level_with("NCCL_P2P_LEVEL", "NVL") == nvlink);
  CHECK(level_with("NCCL_P2P_LEVEL", "1") == one_switch);
  CHECK(level_with("NCCL_P2P_LEVEL", "PHB") == host_bridge);
  CHECK(level_with("NCCL_P2P_LEVEL", "9") == system);
  CHECK(level_with("NCCL_P2P_LEVEL", "sys") == switches);
  CHECK(read_nccl_settings().has_shared_memory);
  const ScopedVariable disabled("NCCL_SHM_DISABLE", "1");
  CHECK_FALSE(read_nccl_settings().has_shared_memory);
}

TEST_CASE("a drop-in leaves to NCCL what its rings within a host could not hold", "[comm]") {
  using enum OperationKind;
  std::vector<Profile> profiles = cluster(2, 2);
  profiles[3].nccl = read_nccl_settings();
  const auto shortfall = [&](size_t chunk_bytes) {
    return shortfall_of(choose_routing(profiles), profiles,
                        {.ranks = 4, .slots = nccl_steps, .chunk_bytes = chunk_bytes});
  };
  CHECK(shortfall(256 * kib).peers == std::set{1});
  CHECK(shortfall(mib).peers.empty());
  CHECK(shortfall(mib).concerns(broadcast, 16 * mib, 0));
  CHECK_FALSE(shortfall(mib).concerns(broadcast, 17 * mib, 0));
  CHECK_FALSE(shortfall(mib).concerns(allreduce, mib, 0));
  CHECK_FALSE(shortfall(4 * mib).concerns(reduce, mib, 0));
  CHECK(backlog_limits(profiles)[0] >= 14 * mib);
  CHECK(backlog_limits(cluster(2, 2)) == BacklogLimits{});
}

TEST_CASE("peer access that drops writes is found out", "[comm]") {
  struct Alone final : Bootstrap {
    void gather_bytes(const void* mine, void* all, size_t bytes) override {
      std::memcpy(all, mine, bytes);
    }
  } bootstrap;
  const auto probe = [&](bool drops) {
    u64 memory = 0;
    probe_peer_writes(
        bootstrap, std::array{0}, [&](int, u64 word) { memory = drops ? memory : word; },
        [&](int) { return memory; });
  };
  CHECK_NOTHROW(probe(false));
  CHECK_THROWS_AS(probe(true), PeerWritesLost);
}

TEST_CASE("a link that was asked for is taken as it is, or says why not", "[comm]") {
  const auto ask = [](LinkKind link, std::vector<Profile> profiles) {
    profiles[0].options.link = link;
    return choose_routing(profiles);
  };
  CHECK(ask(ucx, cluster(1, 2)).between(cluster(1, 2), 0, 1) == ucx);
  CHECK(ask(shm, cluster(1, 2)).small_bytes == 0);
  CHECK_THROWS_WITH(ask(shm, cluster(2, 2)), mentions("ranks 0 and 2 are on different hosts"));
  CHECK_THROWS_WITH(ask(ucx, cluster(513, 8)), mentions("at most 4096 ranks"));
  std::vector<Profile> profiles = cluster(1, 2);
  profiles[1].accessible = 0b10;
  CHECK_THROWS_WITH(ask(p2p, profiles), mentions("no peer access"));
  profiles[1].gpu = profiles[0].gpu;
  CHECK_THROWS_WITH(ask(nccl, profiles), mentions("ranks 0 and 1 share a GPU"));
  profiles[0].has_mpi = false;
  CHECK_THROWS_WITH(ask(mpi, profiles), mentions("venturiCommInitMpi"));
}

TEST_CASE("a rank keeps to its option, and to its share of a GPU", "[comm]") {
  std::vector<Profile> profiles = cluster(1, 8);
  const Routing routing = choose_routing(profiles);
  profiles[0].options.max_sms = 100;
  CHECK(choose_sm_limits(routing, profiles, 0, 132).heavy == 100);
  for (Profile& profile : profiles) profile.gpu = profiles[0].gpu;
  CHECK(choose_sm_limits(routing, profiles, 0, 132).light == 16);
  CHECK(choose_sm_limits(routing, profiles, 1, 132).heavy == 9);
}

TEST_CASE("a smaller GPU gives fewer SMs, and NCCL's limit on blocks holds", "[comm]") {
  std::vector<Profile> profiles = cluster(1, 4);
  const Routing routing = choose_routing(profiles);
  const auto limits_on = [&](size_t sms) {
    const engine::SmLimits limits = choose_sm_limits(routing, profiles, 0, sms);
    return std::vector{limits.light, limits.heavy, limits.waiting};
  };
  CHECK(limits_on(132) == std::vector<size_t>{16, 32, 44});
  CHECK(limits_on(58) == std::vector<size_t>{8, 16, 19});
  profiles[0].nccl.limit_blocks(10);
  CHECK(limits_on(58) == std::vector<size_t>{8, 10, 19});
}

TEST_CASE("the ucx link has the stripes that the network needs and every rank can afford",
          "[comm]") {
  auto profiles = cluster(2, 2);
  const auto stripes_with = [&](double gbps, Cores cores) {
    for (Profile& profile : profiles) {
      profile.network_gbps = gbps;
      profile.cores = cores;
    }
    return ucx_stripes(profiles).least;
  };
  CHECK(stripes_with(20, {64, 64}) == 1);  // A host's two ranks share its network.
  CHECK(stripes_with(50, {64, 64}) == 2);
  CHECK(stripes_with(0, {64, 64}) == 2);
  CHECK(stripes_with(800, {64, 64}) == most_ucx_threads);
  CHECK(stripes_with(800, {64, 16}) == 2);
  CHECK(stripes_with(800, {1, 64}) == 1);
  profiles[0].options.ucx_threads = 3;
  CHECK(ucx_stripes(profiles).least == 1);
  for (size_t rank = 1; rank < profiles.size(); ++rank) profiles[rank].options.ucx_threads = 4;
  CHECK(ucx_stripes(profiles).least == 3);
}

TEST_CASE("a rank of another release is named at the start", "[comm]") {
  /// Rank 1 says the same as rank 0, but for one byte.
  struct Pair final : Bootstrap {
    size_t changed = 0;
    using Bootstrap::Bootstrap;
    void gather_bytes(const void* mine, void* all, size_t bytes) override {
      auto* records = static_cast<u8*>(all);
      for (const size_t rank : {0, 1}) std::memcpy(records + rank * bytes, mine, bytes);
      if (changed < bytes) ++records[bytes + changed];
    }
  } pair(0, 2);
  for (const size_t changed : {0, 4}) {
    pair.changed = changed;
    CHECK_THROWS_WITH(check_same_versions(pair),
                      mentions("format version") && mentions("rank 1 has"));
  }
  pair.changed = 100;
  CHECK_NOTHROW(check_same_versions(pair));
}

TEST_CASE("buffers that share a page are pinned as one", "[comm]") {
  const Block block(MemorySpace::host, 4096);
  const ByteRange all(block.data(), block.size());
  const auto merged = merge_by_pages(
      {all.subspan(600, 10), all.subspan(0, 300), all.subspan(500, 12), all.subspan(8, 8)}, 256);
  REQUIRE(merged.size() == 2);
  CHECK((merged[0].data() == all.data() && merged[0].size() == 512));
  CHECK((merged[1].data() == all.data() + 600 && merged[1].size() == 10));
}

}  // namespace venturi::test
