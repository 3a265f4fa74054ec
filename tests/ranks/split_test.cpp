#include "tests/ranks/world.hpp"

namespace venturi::test {
namespace {

/// Takes `comm`, which must have the ranks that MPI's own split gives.
void check_part(venturiComm_t comm, int color, int key) {
  MPI_Comm expected = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, color < 0 ? MPI_UNDEFINED : color, key, &expected);
  REQUIRE((comm == nullptr) == (color < 0));
  if (comm == nullptr) return;
  const World part(comm, expected);
  MPI_Comm_free(&expected);
  int rank = 0;
  int ranks = 0;
  CHECK_OK(venturiCommUserRank(comm, &rank));
  CHECK_OK(venturiCommCount(comm, &ranks));
  REQUIRE(std::pair(rank, ranks) == std::pair(part.rank, part.ranks));
  part.run(part.call(Pattern::allgather, ElementType::bf16, 40001));
  part.run(part.call(Pattern::allreduce, ElementType::bf16, 40001), {.summable = true});
}

}  // namespace

TEST_CASE("a split orders ranks by key and then by rank, and may leave some out", "[split]") {
  const World& world = World::shared();
  const int color = world.rank == 2 ? VENTURI_SPLIT_NOCOLOR : 7 * (world.rank % 2);
  const int key = -(world.rank / 4);
  std::array<venturiComm_t, 2> parts{};
  venturiConfig_t config = test_config();
  config.chunkBytes = 2 * test_chunk_bytes;
  CHECK_OK(venturiGroupStart());
  CHECK_OK(venturiCommSplit(world.comm, color, key, parts.data(), nullptr));
  CHECK_OK(venturiCommSplit(world.comm, 0, -world.rank, &parts[1], &config));
  CHECK_OK(venturiGroupEnd());
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts.at(i) == nullptr) continue;
    venturiStats_t stats = VENTURI_STATS_INITIALIZER;
    CHECK_OK(venturiCommGetStats(parts.at(i), &stats));
    CHECK(stats.chunkBytes == (i + 1) * test_chunk_bytes);
  }
  check_part(parts[0], color, key);

  // A part can be split in turn, and outlives its parent.
  venturiComm_t grandchild = nullptr;
  CHECK_OK(venturiCommSplit(parts[1], world.rank / 3, 0, &grandchild, nullptr));
  CHECK_OK(venturiCommDestroy(parts[1]));
  check_part(grandchild, world.rank / 3, -world.rank);
}

TEST_CASE("a bad color fails the split on all ranks, and the parent stays usable", "[split]") {
  const World& world = World::shared();
  venturiComm_t part = world.comm;
  CHECK_THAT(refusal(venturiCommSplit(world.comm, world.rank == 0 ? -5 : 0, 0, &part, nullptr)),
             mentions("rank 0's color -5"));
  CHECK(part == nullptr);
  CHECK_THAT(refusal(venturiCommSplit(world.comm, 0, 0, nullptr, nullptr)),
             mentions("newcomm is a null"));
  world.run(world.call(Pattern::allgather, ElementType::f32, 100));
}

}  // namespace venturi::test
