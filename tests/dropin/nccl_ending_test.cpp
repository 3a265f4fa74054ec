// Destroying, aborting and exiting while a peer is late or absent.
#include <future>
#include <thread>

#include "tests/dropin/nccl_program.hpp"

namespace venturi::test {
namespace {

using namespace std::chrono_literals;

constexpr size_t messages = 12;
constexpr size_t bytes = 512 * kib;

/// They are complete when it returns.
void send_to_right(const NcclWorld& world) {
  const Buffer sent(world.space, support::random_bytes(messages * bytes, 1));
  for (size_t i = 0; i < messages; ++i)
    CHECK_NCCL(
        ncclSend(sent.data() + i * bytes, bytes, ncclUint8, world.right(), world.comm, nullptr));
  CHECK(difference(sent.read(), support::random_bytes(messages * bytes, 1)) == "");
}

}  // namespace

TEST_CASE("a rank ends its communicator before its peer receives", "[sockets]") {
  const auto end = GENERATE(&ncclCommDestroy, &ncclCommAbort);
  NcclWorld world;
  if (world.rank == 0) {
    send_to_right(world);
    CHECK_NCCL(end(std::exchange(world.comm, nullptr)));
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (world.rank != 1) return;
  const Buffer received(world.space, messages * bytes);
  for (size_t i = 0; i < messages; ++i)
    CHECK_NCCL(ncclRecv(received.data() + i * bytes, bytes, ncclUint8, 0, world.comm, nullptr));
  CHECK(difference(received.read(), support::random_bytes(messages * bytes, 1)) == "");
}

TEST_CASE("ranks end their communicators with messages that nobody receives", "[sockets]") {
  for (const auto end : {&ncclCommDestroy, &ncclCommAbort}) {
    NcclWorld world;
    send_to_right(world);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_NCCL(end(std::exchange(world.comm, nullptr)));
  }
  // This one is left to the exit.
  static const auto* const left = new NcclWorld;
  send_to_right(*left);
}

TEST_CASE("a blocking communicator is never in progress while it is split", "[creation]") {
  const NcclWorld parent;
  std::atomic<bool> is_split = false;
  auto watchdog = std::async(std::launch::async, [&] {
    ncclResult_t state = ncclSuccess;
    while (!is_split && state == ncclSuccess) {
      ncclCommGetAsyncError(parent.comm, &state);
      std::this_thread::sleep_for(100us);
    }
    return state;
  });
  ncclComm_t child = nullptr;
  CHECK_NCCL(ncclCommSplit(parent.comm, 0, parent.rank, &child, nullptr));
  is_split = true;
  CHECK(watchdog.get() == ncclSuccess);
  NcclWorld(child).check_usable();
}

TEST_CASE("an abort ends a destroy that waits for an operation of NCCL's or of ours", "[streams]") {
  const size_t count = GENERATE(size_t{100}, large);
  NcclWorld world;
  const Buffer buffer(world.space, 4 * large);
  ncclComm_t comm = std::exchange(world.comm, nullptr);
  if (world.rank == 0) {
    CHECK_NCCL(
        ncclAllReduce(buffer.data(), buffer.data(), count, ncclFloat, ncclSum, comm, nullptr));
    auto destroyed = std::async(std::launch::async, ncclCommDestroy, comm);
    CHECK(destroyed.wait_for(300ms) == std::future_status::timeout);
    CHECK_NCCL(ncclCommAbort(comm));
    CHECK_NCCL(destroyed.get());
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (world.rank != 0) CHECK_NCCL(ncclCommAbort(comm));
}

}  // namespace venturi::test
