// Operations that take a base.
#include <list>

#include "base/error.hpp"
#include "tests/harness/kinds.hpp"
#include "tests/ranks/world.hpp"

namespace venturi::test {
namespace {

constexpr std::array delta_patterns = {Pattern::send, Pattern::sendrecv, Pattern::broadcast,
                                       Pattern::allgather};

Call delta_call(const World& world, Pattern pattern, ElementType type, size_t bytes, int root = 0) {
  Call call = world.call(pattern, type, bytes / element_bytes(type), {}, root);
  call.is_delta = true;
  return call;
}

/// Each operation with each kind of base. The rest of the manner changes from one to the next.
void check_deltas(const World& world, u64 seed) {
  const std::vector<ElementType> types = all_types();
  const std::array<size_t, 5> sizes = {5 * test_chunk_bytes + 1000, 40, 70000, 0, 8192};
  for (const Pattern pattern : delta_patterns) {
    for (const BaseKind base :
         {BaseKind::right, BaseKind::in_output, BaseKind::stale, BaseKind::missing}) {
      std::mt19937_64 random(++seed);
      const auto any_rank = [&] { return static_cast<int>(random() % world.hosts.size()); };
      world.run(delta_call(world, pattern, types[random() % types.size()],
                           sizes.at(seed % sizes.size()), any_rank()),
                {.seed = seed,
                 .in_place = random() % 3 == 0,
                 .misalignment = random() % 3,
                 .base = base,
                 .odd_rank = any_rank()});
    }
  }
}

}  // namespace

TEST_CASE("deltas are exact whether a base is right, the output, stale or missing",
          "[any][delta]") {
  check_deltas(World::shared(), 0);
  check_deltas(World::shared(), 101);
}

TEST_CASE("deltas go round the rings of the default chunks", "[cuda][delta]") {
  venturiConfig_t config = test_config();
  config.chunkBytes = 0;
  const World world(config);
  world.run(delta_call(world, Pattern::broadcast, ElementType::bf16, 17 * mib),
            {.seed = 1, .base = BaseKind::in_output});
  world.run(delta_call(world, Pattern::sendrecv, ElementType::bf16, 17 * mib),
            {.seed = 2, .base = BaseKind::stale});
}

TEST_CASE("deltas have checksums too", "[verify][delta]") {
  venturiConfig_t config = test_config();
  config.verify = 1;
  check_deltas(World(config), 200);
}

TEST_CASE("deltas pass through the delegates of hosts", "[placed]") {
  const ScopedVariable placement("VENTURI_HOSTID", World::own_rank() % 3 == 1 ? "z" : "a");
  venturiConfig_t config = test_config();
  config.verify = GENERATE(-1, 1);
  check_deltas(World(config), 300);
}

TEST_CASE("deltas share a group with other calls, in any order", "[several][delta]") {
  const World& world = World::shared();
  std::list<Trial> trials;
  for (const Pattern pattern : all_patterns()) {
    Call call = delta_call(world, pattern, ElementType::bf16, 5 * test_chunk_bytes, 1);
    call.is_delta = call.can_be_delta();
    trials.emplace_back(world, call, Manner{.seed = trials.size(), .summable = true});
  }
  // Messages meet in their own order, whatever the collectives between them.
  if (world.rank % 2 == 1)
    trials.splice(trials.end(), trials, trials.begin(), std::next(trials.begin(), 2));
  CHECK_OK(venturiGroupStart());
  for (const Trial& trial : trials) world.submit(trial);
  CHECK_OK(venturiGroupEnd());
  for (const Trial& trial : trials) trial.check();
}

TEST_CASE("only the tiles that some rank lacks go in full, as the statistics say",
          "[several][delta]") {
  const World& world = World::shared();
  constexpr size_t bytes = 8 * test_chunk_bytes;
  const Bytes earlier = kind_named("weights").make(bytes, 1);
  const Bytes later = stepped(earlier, ElementType::bf16, 0.01, 2, 2);
  const Buffer input(world.space, later);
  const Buffer copy(world.space, bytes);
  const auto broadcast = [&](const Bytes& own, bool has_base = true) {
    return world.sent_by([&] {
      copy.write(0, own);
      CHECK_OK(venturiBroadcastDelta(input.data(), copy.data(), has_base ? copy.data() : nullptr,
                                     bytes / 2, venturiBfloat16, 0, world.comm, nullptr));
      CHECK(difference(copy.read(), later) == "");
    });
  };
  const auto hops = static_cast<u64>(world.ranks - 1);
  const bool is_last = world.rank == world.ranks - 1;
  const Sent right = broadcast(earlier);
  CHECK(right.raw == hops * bytes);
  CHECK(right.deltas == right.raw);
  CHECK(right.wire < right.raw / 30);

  Bytes stale = earlier;
  if (is_last) stale[20000] ^= 1;
  CHECK(broadcast(stale).deltas == hops * (bytes - 8192));

  const Sent joined = broadcast(earlier, !is_last);
  CHECK(joined.deltas == 0);
  CHECK(joined.wire < joined.raw * 7 / 10);
}

TEST_CASE("a receiver's base with one bit flipped changes no bit of the result", "[flips]") {
  const World& world = World::shared();
  constexpr size_t bytes = 3 * 8192 + 100;
  const Bytes earlier = kind_named("weights").make(bytes, 1);
  const Bytes later = stepped(earlier, ElementType::bf16, 0.01, 2, 2);
  const Buffer input(world.space, later);
  const Buffer copy(world.space, bytes);
  std::mt19937_64 random(static_cast<u64>(world.rank));
  size_t exact = 0;
  const Sent sent = world.sent_by([&] {
    for (size_t trial = 0; trial < 10000; ++trial) {
      Bytes own = earlier;
      if (world.rank > 0) own[random() % bytes] ^= 1 << random() % 8;
      copy.write(0, own);
      const venturiResult_t result =
          venturiBroadcastDelta(input.data(), copy.data(), copy.data(), bytes / 2, venturiBfloat16,
                                0, world.comm, nullptr);
      if (result == venturiSuccess && copy.read() == later) ++exact;
    }
  });
  CHECK(exact == 10000);
  CHECK(sent.deltas > sent.raw / 2);
}

TEST_CASE("a base may not overlap a part of the output", "[any]") {
  const World& world = World::shared();
  const Buffer buffer(world.space, 1000);
  CHECK_THAT(refusal(venturiRecvDelta(buffer.data(), buffer.data() + 8, 100, venturiUint8,
                                      world.left(), world.comm, nullptr)),
             mentions("base overlaps recvbuff"));
}

TEST_CASE("a delta that meets an ordinary call is an error that says so", "[several][delta]") {
  const Pattern pattern = GENERATE(Pattern::sendrecv, Pattern::broadcast, Pattern::allgather);
  const World world;
  Call call = delta_call(world, pattern, ElementType::bf16, 50000);
  call.is_delta = world.rank == 0;
  const Trial trial(world, call);
  std::string cause;
  try {
    world.submit(trial);
    static_cast<void>(Buffer(world.space, 1).read());
    venturiResult_t result = venturiSuccess;
    CHECK_OK(venturiCommGetAsyncError(world.comm, &result));
    if (result != venturiSuccess) cause = venturiGetLastError(world.comm);
  } catch (const Error& error) {
    cause = error.what();
  }
  if (world.rank == 0) CHECK_THAT(cause, mentions("as a delta") && mentions("does not match"));
  MPI_Barrier(MPI_COMM_WORLD);
}

}  // namespace venturi::test
