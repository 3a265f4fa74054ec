#include <future>
#include <list>
#include <thread>

#include "base/cuda.hpp"
#include "tests/dropin/nccl_program.hpp"
#include "tools/support/busy.hpp"

namespace venturi::test {

TEST_CASE("every large operation is compressed and exact, in place or not",
          "[operations][any-link]") {
  const NcclWorld& world = NcclWorld::shared();
  u64 seed = 0;
  for (const Pattern pattern : all_patterns()) {
    for (const bool in_place : {false, true}) {
      CAPTURE(name_of(pattern));
      Call call = world.call(pattern, in_place ? ElementType::f64 : ElementType::bf16, 0,
                             all_ops().at(++seed % 6), world.ranks - 1);
      call.count = 4 * large / element_bytes(call.type) / call.blocks() + 1;
      const Trial trial(world, call,
                        {.seed = seed, .in_place = in_place, .late_factor = seed % 4 == 1});
      const u64 compressed = calls_with(Outcome::compressed, [&] {
        CHECK_NCCL(ncclGroupStart());
        world.submit(trial);
        CHECK_NCCL(ncclGroupEnd());
      });
      CHECK((compressed > 0 || world.rank >= 2));
      trial.check();
    }
  }
}

namespace {

/// For the summary: 40 MiB, six times.
void broadcast_tensors(bool repeats) {
  const NcclWorld world;
  Bytes data = support::random_bytes(40 * mib, 0);
  const Buffer buffer(world.space, data.size());
  for (u64 turn = 1; turn <= 6; ++turn) {
    if (!repeats) data = support::random_bytes(data.size(), turn);
    for (size_t at = turn; at < data.size(); at += 500) ++data[at];
    if (world.rank == 0) buffer.write(0, data);
    CHECK_NCCL(ncclBcast(buffer.data(), data.size() / 2, ncclBfloat16, 0, world.comm, nullptr));
    CHECK(difference(buffer.read(), data) == "");
  }
}

}  // namespace

TEST_CASE("a tensor that changes little is broadcast", "[repeats]") { broadcast_tensors(true); }

TEST_CASE("new tensors are broadcast", "[no-repeats]") { broadcast_tensors(false); }

TEST_CASE("tensors are exchanged, beside small sums", "[exchange]") {
  const NcclWorld world;
  constexpr size_t count = mib;
  const Bytes data = support::tensor_like(ElementType::bf16, count, 1);
  const Buffer input(world.space, 2 * count * world.hosts.size());
  const Buffer output(world.space, input.size());
  input.repeat(data, input.size());
  for (int turn = 0; turn < 3; ++turn) {
    CHECK_NCCL(
        ncclAllReduce(input.data(), output.data(), 10, ncclBfloat16, ncclSum, world.comm, nullptr));
    CHECK_NCCL(ncclAlltoAll(input.data(), output.data(), count, ncclBfloat16, world.comm, nullptr));
    CHECK(difference(output.read(), input.read()) == "");
  }
}

TEST_CASE("small collectives are forwarded, and counted once", "[operations][any-link]") {
  const NcclWorld& world = NcclWorld::shared();
  const Trial sum(world, world.call(Pattern::allreduce, type, 1024), {.summable = true});
  const Trial copies(world, world.call(Pattern::broadcast, type, 1024), {.in_place = true});
  CHECK(calls_with(Outcome::small, [&] {
          world.submit(sum);
          CHECK_NCCL(ncclBcast(copies.buffers().output, 1024, ncclFloat, 0, world.comm, nullptr));
        }) == 2);
  sum.check();
  copies.check();
}

TEST_CASE("a group mixes compressed and forwarded calls, nests, and may be empty",
          "[operations][any-link]") {
  const NcclWorld world(GENERATE(true, false));
  CHECK_NCCL(ncclGroupStart());
  CHECK_NCCL(ncclGroupEnd());
  std::list<Trial> trials;
  trials.emplace_back(world, world.call(Pattern::allreduce, type, large));
  trials.emplace_back(world, world.call(Pattern::allreduce, type, 100), Manner{.summable = true});
  trials.emplace_back(world, world.call(Pattern::sendrecv, type, large));
  CHECK_NCCL(ncclGroupStart());
  for (const Trial& trial : trials) world.submit(trial);
  CHECK_NCCL(ncclGroupEnd());
  CHECK_NCCL(await(world.comm));
  for (const Trial& trial : trials) trial.check();
}

TEST_CASE("NCCL's errors stay NCCL's, and ours have a text", "[operations]") {
  const NcclWorld& world = NcclWorld::shared();
  const Guarded buffer(world.space, Bytes(4 * large, 7));
  CHECK(ncclSend(nullptr, 5, ncclFloat, world.right(), world.comm, nullptr) == ncclInvalidArgument);
  CHECK_THAT(ncclGetLastError(world.comm), mentions("sendbuff is a null pointer"));
  CHECK_NCCL(ncclGroupStart());
  CHECK_NCCL(ncclRecv(buffer.data(), large, ncclFloat, world.left(), world.comm, nullptr));
  CHECK(ncclSend(buffer.data(), large, ncclFloat, world.ranks, world.comm, nullptr) ==
        ncclInvalidArgument);
  CHECK(ncclGroupEnd() == ncclInvalidArgument);
  CHECK_THAT(ncclGetLastError(world.comm), !mentions("Venturi"));
  CHECK(buffer.read() == Bytes(4 * large, 7));
  CHECK(ncclGroupEnd() == ncclInvalidUsage);
  world.check_usable();
}

TEST_CASE("an all-to-all in place is not refused", "[operations]") {
  const NcclWorld& world = NcclWorld::shared();
  const Guarded buffer(world.space, Bytes(4 * large * world.hosts.size(), 7));
  CHECK_NCCL(ncclAlltoAll(buffer.data(), buffer.data(), large, ncclFloat, world.comm, nullptr));
  CHECK(buffer.read() == Bytes(4 * large * world.hosts.size(), 7));
  world.check_usable();
}

TEST_CASE("a mixed group meets ungrouped calls in either order", "[streams]") {
  const NcclWorld world(GENERATE(true, false));
  const Stream stream = make_stream();
  for (const bool small_first : {true, false}) {
    const Trial small(world, world.call(Pattern::allreduce, type, 100), {.summable = true});
    const Trial message(world, world.call(Pattern::send, type, 40 * large));
    if (world.rank == 0) CHECK_NCCL(ncclGroupStart());
    for (const Trial* trial : {small_first ? &small : &message, small_first ? &message : &small}) {
      world.submit(*trial, stream.get());
      if (world.rank != 0) CHECK_NCCL(await(world.comm));
    }
    if (world.rank == 0) CHECK_NCCL(ncclGroupEnd());
    CHECK_NCCL(await(world.comm));
    synchronize(stream);
    small.check();
    message.check();
  }
}

TEST_CASE("a call returns before its stream's earlier work, and its peers, are done", "[streams]") {
  const NcclWorld& world = NcclWorld::shared();
  const Stream stream = make_stream();
  const Trial trial(world, world.call(Pattern::allreduce, type, large));
  if (world.rank == 0) {
    support::keep_busy(stream.get(), 0.05);
    world.submit(trial, stream.get());
    CHECK(cudaStreamQuery(stream.get()) == cudaErrorNotReady);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (world.rank != 0) world.submit(trial, stream.get());
  synchronize(stream);
  trial.check();
}

TEST_CASE("a graph that is captured in global mode replays both kinds of call",
          "[streams][any-link]") {
  const NcclWorld& world = NcclWorld::shared();
  const Stream stream = make_stream();
  const bool grouped = GENERATE(false, true);
  std::list<Trial> trials;
  for (const size_t count : {large, size_t{100}}) {
    trials.emplace_back(world, world.call(Pattern::allreduce, type, count, ReduceOp::premul_sum),
                        Manner{.summable = true});
  }
  trials.emplace_back(world, world.call(Pattern::sendrecv, type, large));
  VENTURI_CUDA(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  if (grouped) CHECK_NCCL(ncclGroupStart());
  for (const Trial& trial : trials) world.submit(trial, stream.get());
  if (grouped) CHECK_NCCL(ncclGroupEnd());
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  VENTURI_CUDA(cudaStreamEndCapture(stream.get(), &graph));
  VENTURI_CUDA(cudaGraphInstantiate(&replay, graph, 0));
  for (int turn = 0; turn < 5; ++turn) VENTURI_CUDA(cudaGraphLaunch(replay, stream.get()));
  synchronize(stream);
  VENTURI_CUDA(cudaGraphExecDestroy(replay));
  VENTURI_CUDA(cudaGraphDestroy(graph));
  for (const Trial& trial : trials) trial.check();
}

TEST_CASE("a watchdog sees our error, and abort ends a kernel that waits", "[streams]") {
  NcclWorld world;
  const Buffer buffer(world.space, 4 * large);
  const bool mismatched = GENERATE(true, false);
  if (mismatched) {
    auto watchdog = std::async(std::launch::async, [&] {
      ncclResult_t state = ncclSuccess;
      while (ncclCommGetAsyncError(world.comm, &state) == ncclSuccess && state == ncclSuccess)
        std::this_thread::yield();
      return state;
    });
    CHECK_NCCL(ncclAllReduce(buffer.data(), buffer.data(), large - world.rank, ncclFloat, ncclSum,
                             world.comm, nullptr));
    CHECK(watchdog.get() == ncclInvalidArgument);
    CHECK_THAT(ncclGetLastError(world.comm), mentions("does not match"));
  } else {
    CHECK_NCCL(ncclRecv(buffer.data(), large, ncclFloat, world.left(), world.comm, nullptr));
  }
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK_NCCL(
      std::async(std::launch::async, ncclCommAbort, std::exchange(world.comm, nullptr)).get());
  VENTURI_CUDA(cudaDeviceSynchronize());
  NcclWorld::shared().check_usable();
}

}  // namespace venturi::test
