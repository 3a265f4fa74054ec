#include <map>

#include "codec/catalog.hpp"
#include "tests/ranks/world.hpp"

namespace venturi::test {

TEST_CASE("statistics count what took each link, and what left the host", "[placed]") {
  const int ranks = World::rank_count();
  const bool first_host = World::own_rank() < 2;
  const ScopedVariable placement("VENTURI_HOSTID", first_host ? "z" : "a");
  const World world;
  constexpr size_t count = 100000;
  world.run(world.call(Pattern::allgather, ElementType::bf16, count));
  const venturiStats_t stats = world.stats();
  CHECK(stats.host == (first_host ? 0 : 1));
  const std::array<u64, 3> own = {stats.rawBytes, stats.network.rawBytes,
                                  stats.links[venturiLinkUcx].rawBytes};
  std::array<u64, 3> all{};
  MPI_Allreduce(own.data(), all.data(), 3, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  CHECK(all[0] == 2 * count * ranks * (ranks - 1));
  CHECK(all[1] == 2 * count * ranks);
  CHECK(stats.network.wireBytes > 0);
  CHECK(stats.network.wireBytes < stats.network.rawBytes);
  const LinkKind asked = resolve_options({}).link;
  if (asked == LinkKind::automatic) {
    CHECK(all[2] == all[1]);
    CHECK(stats.links[venturiLinkP2p].wireBytes == stats.wireBytes - stats.network.wireBytes);
  } else {
    const std::map<LinkKind, venturiLink_t> indices = {{LinkKind::nccl, venturiLinkNccl},
                                                       {LinkKind::mpi, venturiLinkMpi},
                                                       {LinkKind::ucx, venturiLinkUcx}};
    CHECK(stats.links[indices.at(asked)].rawBytes == stats.rawBytes);
    CHECK(stats.links[indices.at(asked)].wireBytes == stats.wireBytes);
  }
}

TEST_CASE("a program built against shorter statistics gets no more than those", "[any]") {
  venturiStats_t stats = VENTURI_STATS_INITIALIZER;
  stats.size = offsetof(venturiStats_t, host);
  stats.host = 77;
  CHECK_OK(venturiCommGetStats(World::shared().comm, &stats));
  CHECK(stats.chunkBytes == test_chunk_bytes);
  CHECK(stats.host == 77);
}

TEST_CASE("small collectives are handed over and counted, but no deterministic reduction",
          "[cuda-auto]") {
  venturiConfig_t config = test_config();
  config.deterministic = GENERATE(-1, 1);
  const World world(config);
  u64 seed = 0;
  for (const Pattern pattern : all_patterns()) {
    const Call call = world.call(pattern, ElementType::bf16, 1000, ReduceOp::premul_sum, 1);
    const bool kept = config.deterministic > 0 && call.reduces();
    const bool to_nccl =
        !kept && (call.reduces() || pattern == Pattern::allgather || pattern == Pattern::broadcast);
    for (const bool variant : {false, true}) {
      CAPTURE(name_of(pattern));
      const venturiHandOverStats_t before = world.stats().handedOver[venturiHandOverSmall];
      world.run(call,
                {.seed = ++seed, .in_place = variant, .late_factor = variant, .summable = to_nccl});
      const venturiHandOverStats_t after = world.stats().handedOver[venturiHandOverSmall];
      CHECK(after.operations - before.operations == (to_nccl ? 1 : 0));
      CHECK(after.bytes - before.bytes == (to_nccl ? call.bytes() : 0));
    }
  }
}

}  // namespace venturi::test
