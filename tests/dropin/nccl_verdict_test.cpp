// Calls that a verdict or a trial sends one way or the other.
#include <unistd.h>

#include <filesystem>

#include "base/cuda.hpp"
#include "tests/dropin/nccl_program.hpp"

namespace venturi::test {
namespace {

/// How many of the rank's calls in a pattern of so many f32 have this outcome.
u64 count_of(const NcclWorld& world, Outcome outcome, Pattern pattern, size_t count) {
  const Trial trial(world, world.call(pattern, ElementType::f32, count), {.summable = true});
  const u64 calls = calls_with(outcome, [&] { world.submit(trial); });
  CHECK_NCCL(await(world.comm));
  trial.check();
  return calls;
}

}  // namespace

TEST_CASE("each kind is taken from the verdict's size", "[operations]") {
  const ScopedVariable verdict("VENTURI_VERDICT", "allreduce=64K,broadcast=1M");
  const NcclWorld world;
  CHECK(count_of(world, Outcome::small, Pattern::allreduce, 16 * kib - 1) == 1);
  CHECK(count_of(world, Outcome::compressed, Pattern::allreduce, 16 * kib) == 1);
  CHECK(count_of(world, Outcome::small, Pattern::broadcast, 16 * kib) == 1);
  CHECK(count_of(world, Outcome::slower, Pattern::reduce, large) == 1);
  CHECK(count_of(world, Outcome::slower, Pattern::sendrecv, large) == 2);
}

TEST_CASE("sends go by their size, and an all-to-all by that of its blocks", "[operations]") {
  const ScopedVariable verdict("VENTURI_VERDICT", "64K");
  const NcclWorld world;
  CHECK(count_of(world, Outcome::compressed, Pattern::sendrecv, 16 * kib) == 2);
  CHECK(count_of(world, Outcome::small, Pattern::sendrecv, 16 * kib - 1) == 2);
  CHECK(count_of(world, Outcome::compressed, Pattern::alltoall, 16 * kib) == 1);
  CHECK(count_of(world, Outcome::small, Pattern::alltoall, 16 * kib - 1) == 1);
}

TEST_CASE("a small send after a large one does not wait for NCCL to connect", "[operations]") {
  const ScopedVariable verdict("VENTURI_VERDICT", "64K");
  const NcclWorld world;
  const Bytes data = support::random_bytes(mib, 1);
  const Buffer buffer(world.space, world.rank == 0 ? data : Bytes(mib));
  const auto transfer = [&](size_t offset, size_t bytes) {
    u8* const start = buffer.data() + offset;
    if (world.rank == 0) CHECK_NCCL(ncclSend(start, bytes, ncclUint8, 1, world.comm, nullptr));
    if (world.rank == 1) CHECK_NCCL(ncclRecv(start, bytes, ncclUint8, 0, world.comm, nullptr));
  };
  transfer(kib, mib - kib);
  if (world.rank != 0) MPI_Barrier(MPI_COMM_WORLD);
  transfer(0, kib);
  if (world.rank == 0) MPI_Barrier(MPI_COMM_WORLD);
  if (world.rank <= 1) CHECK(difference(buffer.read(), data) == "");
}

TEST_CASE("a communicator works after its trial, and a second needs none", "[trial]") {
  const NcclWorld first(false);
  const NcclWorld second;
  for (const Pattern pattern : {Pattern::allreduce, Pattern::allgather, Pattern::sendrecv}) {
    for (int turn = 0; turn < 2; ++turn) {
      CHECK(count_of(first, Outcome::compressed, pattern, large) ==
            count_of(second, Outcome::compressed, pattern, large));
    }
  }
}

TEST_CASE("a trial does not wait for another communicator's kernel", "[queues]") {
  const NcclWorld& world = NcclWorld::shared();
  const Bytes data = support::random_bytes(4 * mib, 1);
  const Buffer buffer(world.space, world.rank == 1 ? data : Bytes(data.size()));
  const Stream stream = make_stream();
  if (world.rank == 0)
    CHECK_NCCL(ncclRecv(buffer.data(), data.size(), ncclUint8, 1, world.comm, stream.get()));
  const auto cache = std::filesystem::temp_directory_path() / concat("venturi-cache-", getpid());
  const ScopedVariable folder("XDG_CACHE_HOME", cache.c_str());
  const ScopedVariable link("VENTURI_LINK", "auto");
  const ScopedVariable verdict("VENTURI_VERDICT", "auto");
  const NcclWorld later;
  MPI_Barrier(MPI_COMM_WORLD);
  if (world.rank == 1)
    CHECK_NCCL(ncclSend(buffer.data(), data.size(), ncclUint8, 0, world.comm, stream.get()));
  VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
  if (world.rank == 0) CHECK(difference(buffer.read(), data) == "");
  CHECK(std::filesystem::remove_all(cache) > 0);
}

}  // namespace venturi::test
