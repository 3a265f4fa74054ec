#include <thread>

#include "base/cuda.hpp"
#include "tests/dropin/nccl_program.hpp"

namespace venturi::test {
namespace {

/// Takes `comm`, which has all ranks but the last, in the order of `key`.
void check_without_last(ncclComm_t comm, int key) {
  const bool is_last = Seat::own_rank() == Seat::rank_count() - 1;
  MPI_Comm same_ranks = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, is_last ? MPI_UNDEFINED : 0, key, &same_ranks);
  REQUIRE((comm == nullptr) == is_last);
  if (is_last) return;
  NcclWorld(comm, same_ranks).check_usable();
  MPI_Comm_free(&same_ranks);
}

}  // namespace

TEST_CASE("communicators that are created in one group are compressed", "[creation]") {
  const Seat seat;
  ncclConfig_t config = config_that(GENERATE(true, false));
  std::array ids = {shared_id(), shared_id()};
  std::array<ncclComm_t, 2> comms{};
  CHECK_NCCL(ncclGroupStart());
  CHECK_NCCL(ncclCommInitRankConfig(comms.data(), seat.ranks, ids[0], seat.rank, &config));
  CHECK_NCCL(ncclCommInitRankScalable(&comms[1], seat.ranks, seat.rank, 1, &ids[1], &config));
  CHECK_NCCL(ncclGroupEnd());
  for (ncclComm_t comm : comms) REQUIRE(nccl_error(await(comm)) == "");
  for (ncclComm_t comm : comms) NcclWorld(comm).check_usable();
}

TEST_CASE("a split is compressed, and is ready when its parent is", "[creation]") {
  const NcclWorld parent(GENERATE(true, false));
  ncclComm_t part = nullptr;
  CHECK_NCCL(ncclCommSplit(parent.comm, parent.right() == 0 ? NCCL_SPLIT_NOCOLOR : 5, -parent.rank,
                           &part, nullptr));
  CHECK_NCCL(await(parent.comm));
  int ranks = 0;
  if (part != nullptr) CHECK_NCCL(ncclCommCount(part, &ranks));
  check_without_last(part, -parent.rank);
  parent.check_usable();
}

TEST_CASE("a shrink is compressed, and can end its parent's operations", "[creation]") {
  NcclWorld parent;
  const Buffer buffer(parent.space, 400);
  int last = parent.ranks - 1;
  ncclComm_t rest = nullptr;
  if (parent.rank != last) {
    if (parent.space == MemorySpace::device)
      CHECK_NCCL(ncclRecv(buffer.data(), 100, ncclFloat, last, parent.comm, nullptr));
    CHECK_NCCL(ncclCommShrink(parent.comm, &last, 1, &rest, nullptr, NCCL_SHRINK_ABORT));
  }
  check_without_last(rest, 0);
  CHECK_NCCL(ncclCommAbort(std::exchange(parent.comm, nullptr)));
}

TEST_CASE("one rank alone, and ranks that cannot get their staging, are forwarded", "[creation]") {
  ncclComm_t comm = nullptr;
  REQUIRE(nccl_error(ncclCommInitAll(&comm, 1, nullptr)) == "");
  NcclWorld(comm, MPI_COMM_SELF).check_usable(Outcome::one_rank);
  const ScopedVariable staging("VENTURI_STAGING_BYTES", "64K");
  NcclWorld().check_usable(Outcome::no_link);
  const ScopedVariable deterministic("VENTURI_DETERMINISTIC", "1");
  const NcclWorld world;
  const Buffer buffer(world.space, 400);
  CHECK(ncclAllReduce(buffer.data(), buffer.data(), 100, ncclFloat, ncclSum, world.comm, nullptr) ==
        ncclInvalidUsage);
  CHECK_THAT(ncclGetLastError(world.comm), mentions("VENTURI_DETERMINISTIC"));
}

TEST_CASE("a non-blocking creation can be aborted", "[creation]") {
  const Seat seat;
  ncclConfig_t config = config_that(false);
  const ncclUniqueId id = shared_id();
  ncclComm_t comm = nullptr;
  // NCCL itself waits for a rank that never comes. The mock cannot.
  if (seat.rank == 0 || seat.space == MemorySpace::host) {
    CHECK(ncclCommInitRankConfig(&comm, seat.ranks, id, seat.rank, &config) == ncclInProgress);
    REQUIRE(comm != nullptr);
    std::this_thread::sleep_for(
        std::chrono::milliseconds(seat.space == MemorySpace::host ? 0 : 300));
    CHECK_NCCL(ncclCommAbort(comm));
  }
  NcclWorld::shared().check_usable();
}

TEST_CASE("a communicator is created while another's kernel waits for a peer", "[streams]") {
  const NcclWorld& world = NcclWorld::shared();
  const Stream stream = make_stream();
  const Trial trial(world, world.call(Pattern::allreduce, ElementType::f32, large));
  if (world.rank == 0) world.submit(trial, stream.get());
  const NcclWorld later;
  if (world.rank != 0) world.submit(trial, stream.get());
  VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
  trial.check();
  later.check_usable();
}

}  // namespace venturi::test
