#include <map>

#include "codec/catalog.hpp"
#include "pipeline/engine/timeline.hpp"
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

TEST_CASE("a trace has each chunk of the calls in between, in each stage", "[several]") {
  const World& world = World::shared();
  constexpr size_t chunks = 5;
  const Call call = world.call(Pattern::sendrecv, ElementType::bf16, chunks * test_chunk_bytes / 2);
  CHECK_THAT(refusal(venturiCommStopTrace(world.comm, nullptr, nullptr), venturiInvalidUsage),
             mentions("no trace"));
  for (int round = 0; round < 2; ++round) {
    world.run(call);
    const u64 start_ns = host_clock_ns();
    CHECK_OK(venturiCommStartTrace(world.comm));
    CHECK_THAT(refusal(venturiCommStartTrace(world.comm), venturiInvalidUsage),
               mentions("already"));
    world.run(call);
    using Stages = std::map<std::string, std::vector<venturiSpan_t>>;
    Stages stages;
    CHECK_OK(venturiCommStopTrace(
        world.comm,
        [](const venturiSpan_t* span, void* to) {
          (*static_cast<Stages*>(to))[span->stage].push_back(*span);
        },
        &stages));
    for (const char* stage : {"encode", "decode"}) {
      REQUIRE(stages[stage].size() == chunks);
      for (const venturiSpan_t& span : stages[stage]) {
        CHECK(span.bytes == test_chunk_bytes);
        CHECK(span.beginNs <= span.endNs);
        // Only that the clock is the host's: ranks that share a GPU read it late.
        constexpr u64 slack_ns = 500'000'000;
        CHECK(span.beginNs + slack_ns > start_ns);
        CHECK(span.endNs < host_clock_ns() + slack_ns);
      }
    }
    const std::string link = world.stats().link;
    if (link == "nccl" || link == "mpi") CHECK(stages["transfer"].size() == chunks);
  }
}

TEST_CASE("stopping a trace does not wait for the receives of buffered sends", "[device-paced]") {
  venturiConfig_t config = test_config();
  config.timeoutSeconds = -1;
  const World world(config);
  // On ucx both ends have four slots.
  const size_t messages = world.stats().link == std::string("ucx") ? 8 : 4;
  const Buffer sent(world.space, support::random_bytes(100, 1));
  const Buffer received(world.space, 100);
  CHECK_OK(venturiCommStartTrace(world.comm));
  for (size_t i = 0; i < messages; ++i)
    CHECK_OK(venturiSend(sent.data(), 100, venturiUint8, world.right(), world.comm, nullptr));
  CHECK_OK(venturiCommStopTrace(world.comm, nullptr, nullptr));
  MPI_Barrier(MPI_COMM_WORLD);
  for (size_t i = 0; i < messages; ++i)
    CHECK_OK(venturiRecv(received.data(), 100, venturiUint8, world.left(), world.comm, nullptr));
  CHECK(received.read() == sent.read());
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
