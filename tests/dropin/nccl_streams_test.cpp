// What waits for what on the GPU.
#include <future>
#include <list>
#include <thread>

#include "base/cuda.hpp"
#include "tests/dropin/nccl_program.hpp"
#include "tools/support/busy.hpp"

namespace venturi::test {
namespace {

using namespace std::chrono_literals;

Stream usual_stream() { return make_stream(StreamPriority::usual); }

}  // namespace

TEST_CASE("a failed operation holds its stream until the abort, and a destroy does not free it",
          "[streams]") {
  NcclWorld world;
  const Stream stream = usual_stream();
  const Buffer buffer(world.space, 4 * large);
  const Buffer seen(MemorySpace::pinned, Bytes(1, 7));
  CHECK_NCCL(ncclAllReduce(buffer.data(), buffer.data(), large - world.rank, ncclFloat, ncclSum,
                           world.comm, stream.get()));
  VENTURI_CUDA(cudaMemsetAsync(seen.data(), 0, 1, stream.get()));
  CHECK(ncclCommDestroy(world.comm) == ncclInvalidArgument);
  CHECK_THAT(ncclGetLastError(world.comm), mentions("does not match") && mentions("aborted"));
  std::this_thread::sleep_for(300ms);
  CHECK(cudaStreamQuery(stream.get()) == cudaErrorNotReady);
  CHECK(*seen.data() == 7);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK_NCCL(ncclCommAbort(std::exchange(world.comm, nullptr)));
  synchronize(stream);
  CHECK(*seen.data() == 0);
}

TEST_CASE("a group does not tie one communicator's stream to another's", "[queues]") {
  const NcclWorld& a = NcclWorld::shared();
  const NcclWorld b;
  const std::array streams = {usual_stream(), usual_stream()};
  const Bytes data = varied_data(type, large, 1);
  const Buffer first(a.space, a.rank == 1 ? data : Bytes(data.size()));
  const Buffer second(a.space, Bytes(data.size()));
  if (a.rank == 0) {
    CHECK_NCCL(ncclGroupStart());
    CHECK_NCCL(ncclRecv(first.data(), large, ncclFloat, 1, a.comm, streams[0].get()));
    CHECK_NCCL(ncclRecv(second.data(), large, ncclFloat, 1, b.comm, streams[1].get()));
    CHECK_NCCL(ncclGroupEnd());
    CHECK_NCCL(ncclSend(first.data(), large, ncclFloat, 1, a.comm, streams[0].get()));
  } else if (a.rank == 1) {
    CHECK_NCCL(ncclSend(first.data(), large, ncclFloat, 0, a.comm, streams[0].get()));
    CHECK_NCCL(ncclRecv(second.data(), large, ncclFloat, 0, a.comm, streams[0].get()));
    CHECK_NCCL(ncclSend(second.data(), large, ncclFloat, 0, b.comm, streams[0].get()));
  }
  VENTURI_CUDA(cudaDeviceSynchronize());
  if (a.rank < 2) CHECK(difference(second.read(), data) == "");
}

TEST_CASE("a communicator's compressed and forwarded calls stay in order across streams",
          "[streams]") {
  const NcclWorld world(GENERATE(true, false));
  const std::array streams = {usual_stream(), usual_stream()};
  for (const auto counts : {std::array{large, size_t{100}}, std::array{size_t{100}, large}}) {
    const Bytes data = support::random_bytes(4 * large, counts[0]);
    const Buffer buffer(world.space, world.rank == 0 ? data : Bytes(data.size()));
    const Buffer result(world.space, Bytes(data.size()));
    support::keep_busy(streams[0].get(), 0.05);
    CHECK_NCCL(ncclBcast(buffer.data(), counts[0], ncclFloat, 0, world.comm, streams[0].get()));
    CHECK_NCCL(await(world.comm));
    CHECK_NCCL(ncclBroadcast(buffer.data(), result.data(), counts[1], ncclFloat, 1, world.comm,
                             streams[1].get()));
    CHECK_NCCL(await(world.comm));
    VENTURI_CUDA(cudaDeviceSynchronize());
    CHECK(difference(result.read(0, 400), Bytes(data.begin(), data.begin() + 400)) == "");
  }
}

TEST_CASE("receives that wait on 20 communicators leave SMs to the program", "[queues]") {
  struct Pending {
    NcclWorld world;
    Stream stream = usual_stream();
    Trial trial{world, world.call(Pattern::send, type, mib)};
  };
  const Stream own = usual_stream();
  support::keep_busy(own.get(), 0);
  const std::list<Pending> all(20);
  const bool receives = Seat::own_rank() % 2 == 1;
  for (const bool turn_of_receivers : {true, false}) {
    if (receives == turn_of_receivers) {
      for (const Pending& pending : all) pending.world.submit(pending.trial, pending.stream.get());
    }
    std::this_thread::sleep_for(100ms);
    support::keep_busy(own.get(), 0.001);
    synchronize(own);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  VENTURI_CUDA(cudaDeviceSynchronize());
  for (const Pending& pending : all) pending.trial.check();
}

// NCCL's own creation waits for the receive where it makes a process's 36th stream.
TEST_CASE("a communicator is created beside a waiting receive, with up to 28 streams",
          "[few-streams]") {
  const NcclWorld& world = NcclWorld::shared();
  std::vector<Stream> streams;
  streams.push_back(usual_stream());
  for (size_t count = 20; count <= 28; ++count) {
    while (streams.size() < count) streams.push_back(usual_stream());
    const Trial trial(world, world.call(Pattern::send, type, large));
    if (world.rank % 2 == 1) world.submit(trial, streams[0].get());
    const NcclWorld later;
    if (world.rank % 2 == 0) world.submit(trial, streams[0].get());
    synchronize(streams[0]);
    trial.check();
  }
}

TEST_CASE("two captures that take turns in one thread give independent graphs", "[streams]") {
  const NcclWorld& world = NcclWorld::shared();
  struct Capture {
    Stream stream = usual_stream();
    std::list<Trial> trials;
    cudaGraph_t graph = nullptr;
  };
  std::array<Capture, 2> captures;
  for (u64 seed = 0; seed < 8; ++seed) {
    const size_t count = seed % 4 < 2 ? large : 100;
    captures.at(seed % 2).trials.emplace_back(world, world.call(Pattern::allreduce, type, count),
                                              Manner{.seed = seed, .summable = true});
  }
  for (const Capture& capture : captures)
    VENTURI_CUDA(cudaStreamBeginCapture(capture.stream.get(), cudaStreamCaptureModeRelaxed));
  for (const int first : {0, 2}) {
    for (const Capture& capture : captures) {
      CHECK_NCCL(ncclGroupStart());
      for (const int index : {first, first + 1})
        world.submit(*std::next(capture.trials.begin(), index), capture.stream.get());
      CHECK_NCCL(ncclGroupEnd());
    }
  }
  for (Capture& capture : captures)
    VENTURI_CUDA(cudaStreamEndCapture(capture.stream.get(), &capture.graph));
  for (const Capture& capture : captures) {
    cudaGraphExec_t replay = nullptr;
    VENTURI_CUDA(cudaGraphInstantiate(&replay, capture.graph, 0));
    VENTURI_CUDA(cudaGraphLaunch(replay, capture.stream.get()));
    synchronize(capture.stream);
    for (const Trial& trial : capture.trials) trial.check();
    VENTURI_CUDA(cudaGraphExecDestroy(replay));
    VENTURI_CUDA(cudaGraphDestroy(capture.graph));
  }
}

TEST_CASE("a call that waits with pageable memory blocks neither a question nor an abort",
          "[streams]") {
  NcclWorld world;
  ncclComm_t comm = std::exchange(world.comm, nullptr);
  if (world.rank == 0) {
    Bytes pageable(64 * mib);
    auto received = std::async(std::launch::async, ncclRecv, pageable.data(), pageable.size(),
                               ncclUint8, 1, comm, nullptr);
    for (int i = 0; i < 300; ++i, std::this_thread::sleep_for(1ms))
      REQUIRE(await(comm) == ncclSuccess);
    CHECK_NCCL(ncclCommAbort(comm));
    received.wait();
    VENTURI_CUDA(cudaDeviceSynchronize());
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (world.rank != 0) CHECK_NCCL(ncclCommAbort(comm));
}

TEST_CASE("a simulated group counts the calls that we would run", "[streams]") {
  const NcclWorld& world = NcclWorld::shared();
  const Trial trial(world, world.call(Pattern::allreduce, type, large));
  ncclSimInfo_t estimate = NCCL_SIM_INFO_INITIALIZER;
  CHECK_NCCL(ncclGroupStart());
  world.submit(trial);
  CHECK_NCCL(ncclGroupSimulateEnd(&estimate));
  CHECK(estimate.estimatedTime > 0);
  world.check_usable();
}

}  // namespace venturi::test
