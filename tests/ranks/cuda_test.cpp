// What only buffers on a GPU can show.
#include <future>
#include <thread>

#include "base/cuda.hpp"
#include "tools/support/busy.hpp"
#include "tests/ranks/world.hpp"
#if VENTURI_WITH_NCCL
#include "pipeline/links/nccl_library.hpp"
#endif

namespace venturi::test {
namespace {

constexpr ElementType type = ElementType::bf16;
constexpr size_t count = 300001;
constexpr size_t bytes = 2 * count;

venturiResult_t sum(const World& world, const void* input, void* output, cudaStream_t stream) {
  return venturiAllReduce(input, output, count, venturiBfloat16, venturiSum, world.comm, stream);
}

Bytes expected_sum(const std::vector<Bytes>& inputs) {
  return support::reference_reduce(type, ReduceOp::sum, inputs);
}

void copy_on(cudaStream_t stream, void* to, const void* from) {
  VENTURI_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
}

cudaGraphExec_t end_capture(cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  VENTURI_CUDA(cudaStreamEndCapture(stream, &graph));
  VENTURI_CUDA(cudaGraphInstantiate(&replay, graph, 0));
  VENTURI_CUDA(cudaGraphDestroy(graph));
  return replay;
}

}  // namespace

/// A kernel of a module that nothing else loads.
void launch_unused_kernel();

TEST_CASE("a call is ordered on its stream, with buffers from cudaMallocAsync", "[cuda]") {
  const World& world = World::shared();
  const auto inputs = world.inputs(type, count);
  const Buffer source(MemorySpace::device, inputs.at(world.rank));
  const Buffer result(MemorySpace::device, bytes);
  const Stream stream = make_stream();
  void* pooled = nullptr;
  VENTURI_CUDA(cudaMallocAsync(&pooled, bytes, stream.get()));
  VENTURI_CUDA(cudaMemsetAsync(pooled, 0, bytes, stream.get()));
  support::keep_busy(stream.get(), 0.05);
  copy_on(stream.get(), pooled, source.data());
  CHECK_OK(sum(world, pooled, pooled, stream.get()));
  copy_on(stream.get(), result.data(), pooled);
  VENTURI_CUDA(cudaFreeAsync(pooled, stream.get()));
  VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
  CHECK(difference(result.read(), expected_sum(inputs)) == "");
}

TEST_CASE("calls from two streams complete beside a long kernel, then cudaFree", "[cuda]") {
  const World& world = World::shared();
  const std::array inputs = {world.inputs(type, count, 1), world.inputs(type, count, 2)};
  const std::array buffers = {Buffer(MemorySpace::device, inputs[0].at(world.rank)),
                              Buffer(MemorySpace::device, inputs[1].at(world.rank))};
  const std::array streams = {make_stream(), make_stream(), make_stream()};
  auto freed_at_once = std::make_unique<Buffer>(MemorySpace::device, mib);
  support::keep_busy(streams[2].get(), 0.1);
  for (size_t i = 0; i < 2; ++i) {
    CHECK_OK(sum(world, buffers.at(i).data(), buffers.at(i).data(), streams.at(i).get()));
  }
  freed_at_once.reset();
  VENTURI_CUDA(cudaDeviceSynchronize());
  for (size_t i = 0; i < 2; ++i) {
    CHECK(difference(buffers.at(i).read(), expected_sum(inputs.at(i))) == "");
  }
}

TEST_CASE("one call can have a host and a device buffer", "[cuda]") {
  const World& world = World::shared();
  const MemorySpace host = GENERATE(MemorySpace::host, MemorySpace::pinned);
  const auto inputs = world.inputs(type, count);
  const bool reads_host = world.rank % 2 == 0;
  const Guarded input(reads_host ? host : MemorySpace::device, inputs.at(world.rank));
  const Guarded output(reads_host ? MemorySpace::device : host, Bytes(bytes));
  CHECK_OK(sum(world, input.data(), output.data(), nullptr));
  CHECK(difference(output.read(), expected_sum(inputs)) == "");
}

TEST_CASE("the mpi link refuses to be captured", "[cuda-mpi]") {
  const World& world = World::shared();
  const Buffer buffer(MemorySpace::device, bytes);
  const Stream stream = make_stream();
  VENTURI_CUDA(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  CHECK_THAT(refusal(sum(world, buffer.data(), buffer.data(), stream.get()), venturiInvalidUsage),
             mentions("cannot be captured"));
  cudaGraph_t graph = nullptr;
  VENTURI_CUDA(cudaStreamEndCapture(stream.get(), &graph));
  VENTURI_CUDA(cudaGraphDestroy(graph));
  world.check_usable();
}

TEST_CASE("a graph replays with new data among eager calls, and may outlive us", "[cuda-graph]") {
  const bool graph_goes_first = GENERATE(true, false);
  auto world = std::make_unique<World>();
  constexpr size_t words = 50000;
  const Buffer input(MemorySpace::device, 4 * words);
  const Buffer shifted(MemorySpace::device, 4 * words);
  const Buffer total(MemorySpace::device, 4 * words);
  const Stream stream = make_stream();
  VENTURI_CUDA(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  CHECK_OK(venturiSendRecv(input.data(), words, world->right(), shifted.data(), words,
                           world->left(), venturiFloat32, world->comm, stream.get()));
  CHECK_OK(venturiAllReduce(input.data(), total.data(), words, venturiInt32, venturiSum,
                            world->comm, stream.get()));
  cudaGraphExec_t replay = end_capture(stream.get());
  for (u64 turn = 0; turn < (graph_goes_first ? 100 : 3); ++turn) {
    const auto inputs = world->inputs(ElementType::f32, words, turn);
    input.write(0, inputs.at(world->rank));
    VENTURI_CUDA(cudaGraphLaunch(replay, stream.get()));
    if (turn % 25 == 1) world->check_usable();  // On another stream.
    VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
    CHECK(difference(shifted.read(), inputs.at(world->left())) == "");
    CHECK(difference(total.read(),
                     support::reference_reduce(ElementType::i32, ReduceOp::sum, inputs)) == "");
  }
  if (!graph_goes_first) world.reset();
  VENTURI_CUDA(cudaGraphExecDestroy(replay));
}

TEST_CASE("two calls in one graph from forked streams, and two graphs, stay in order", "[cuda-async]") {
  const World& world = World::shared();
  const std::array streams = {make_stream(), make_stream()};
  const std::array inputs = {world.inputs(type, count, 1), world.inputs(type, count, 2)};
  const std::array sources = {Buffer(MemorySpace::device, inputs[0].at(world.rank)),
                              Buffer(MemorySpace::device, inputs[1].at(world.rank))};
  const Buffer results(MemorySpace::device, Bytes(4 * bytes));
  const Event fork = make_event();
  std::array<cudaGraphExec_t, 2> replays{};
  for (size_t g = 0; g < 2; ++g) {
    VENTURI_CUDA(cudaStreamBeginCapture(streams[0].get(), cudaStreamCaptureModeGlobal));
    VENTURI_CUDA(cudaEventRecord(fork.get(), streams[0].get()));
    VENTURI_CUDA(cudaStreamWaitEvent(streams[1].get(), fork.get()));
    for (size_t i = 0; i < 2; ++i) {
      CHECK_OK(sum(world, sources.at(i).data(), results.data() + (2 * g + i) * bytes, streams.at(i).get()));
    }
    VENTURI_CUDA(cudaEventRecord(fork.get(), streams[1].get()));
    VENTURI_CUDA(cudaStreamWaitEvent(streams[0].get(), fork.get()));
    replays.at(g) = end_capture(streams[0].get());
  }
  for (size_t turn = 0; turn < 6; ++turn) {
    VENTURI_CUDA(cudaGraphLaunch(replays.at(turn % 2), streams.at(turn % 2).get()));
  }
  VENTURI_CUDA(cudaDeviceSynchronize());
  for (size_t i = 0; i < 4; ++i) {
    CHECK(difference(results.read(i * bytes, bytes), expected_sum(inputs.at(i % 2))) == "");
  }
  for (cudaGraphExec_t replay : replays) VENTURI_CUDA(cudaGraphExecDestroy(replay));
}

TEST_CASE("a large send returns before the peer, behind a barrier, receives", "[cuda-async]") {
  const World& world = World::shared();
  const Bytes data = varied_data(type, 2 * mib, 1);
  const Buffer buffer(MemorySpace::device, world.rank == 0 ? data : Bytes(data.size()));
  if (world.rank == 0) CHECK_OK(venturiSend(buffer.data(), 2 * mib, venturiBfloat16, 1, world.comm, nullptr));
  MPI_Barrier(MPI_COMM_WORLD);
  if (world.rank == 1) CHECK_OK(venturiRecv(buffer.data(), 2 * mib, venturiBfloat16, 0, world.comm, nullptr));
  if (world.rank < 2) CHECK(difference(buffer.read(), data) == "");
}

TEST_CASE("cudaFree and a kernel's first launch right after a call complete", "[cuda-async]") {
  const World& world = World::shared();
  const auto inputs = world.inputs(type, count);
  const Buffer buffer(MemorySpace::device, inputs.at(world.rank));
  auto freed = std::make_unique<Buffer>(MemorySpace::device, mib);
  const Stream stream = make_stream();
  // Late, so that the other ranks' kernels are still waiting when those ranks go on.
  if (world.rank == 0) std::this_thread::sleep_for(std::chrono::milliseconds(200));
  CHECK_OK(sum(world, buffer.data(), buffer.data(), stream.get()));
  launch_unused_kernel();
  freed.reset();
  VENTURI_CUDA(cudaDeviceSynchronize());
  CHECK(difference(buffer.read(), expected_sum(inputs)) == "");
}

TEST_CASE("two communicators on two streams complete beside a long kernel", "[cuda]") {
  const World second;
  const std::array<const World*, 2> worlds = {&World::shared(), &second};
  const auto inputs = second.inputs(type, count);
  const Buffer input(MemorySpace::device, inputs.at(second.rank));
  const Buffer outputs(MemorySpace::device, Bytes(2 * bytes));
  const std::array streams = {make_stream(), make_stream(), make_stream()};
  support::keep_busy(streams[2].get(), 0.1);
  for (size_t turn = 0; turn < 6; ++turn) {
    const size_t i = turn % 2;
    CHECK_OK(sum(*worlds.at(i), input.data(), outputs.data() + i * bytes, streams.at(i).get()));
  }
  VENTURI_CUDA(cudaDeviceSynchronize());
  for (size_t i = 0; i < 2; ++i) CHECK(difference(outputs.read(i * bytes, bytes), expected_sum(inputs)) == "");
}

TEST_CASE("abort ends a kernel that waits, and the GPU stays usable", "[cuda-async]") {
  const World& usable = World::shared();
  const World world;
  const Buffer buffer(MemorySpace::device, bytes);
  if (world.rank == 0) {
    CHECK_OK(venturiRecv(buffer.data(), count, venturiBfloat16, 1, world.comm, nullptr));
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    CHECK(cudaStreamQuery(nullptr) == cudaErrorNotReady);
    CHECK(std::async(std::launch::async, venturiCommAbort, world.comm).get() == venturiSuccess);
    CHECK(cudaStreamSynchronize(nullptr) == cudaSuccess);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  usable.check_usable();
}

TEST_CASE("one thread drives two ranks of one process", "[cuda-one-process]") {
  const std::array devices = {0, 0};
  std::array<venturiComm_t, 2> comms{};
  REQUIRE(error_of(venturiCommInitAll(comms.data(), 2, devices.data())) == "");
  const std::vector<Bytes> inputs = {varied_data(type, count, 1), varied_data(type, count, 2)};
  const std::array buffers = {Buffer(MemorySpace::device, inputs[0]), Buffer(MemorySpace::device, inputs[1])};
  CHECK_OK(venturiGroupStart());
  for (size_t i = 0; i < 2; ++i) {
    CHECK_OK(venturiAllReduce(buffers.at(i).data(), buffers.at(i).data(), count, venturiBfloat16, venturiSum,
                              comms.at(i), nullptr));
  }
  CHECK_OK(venturiGroupEnd());
  for (size_t i = 0; i < 2; ++i) {
    CHECK(difference(buffers.at(i).read(), expected_sum(inputs)) == "");
    CHECK_OK(venturiCommDestroy(comms.at(i)));
  }
}

TEST_CASE("auto hands small collectives to NCCL, also in a group with our own work", "[cuda-auto]") {
  const bool captured = GENERATE(false, true);
  const World& world = World::shared();
  constexpr size_t few = 100;
  constexpr size_t many = mib;
  const auto small = world.inputs(ElementType::i32, few);
  const auto large = world.inputs(type, many);
  const Buffer small_buffer(MemorySpace::device, small.at(world.rank));
  const Buffer large_buffer(MemorySpace::device, large.at(world.rank));
  const Stream stream = make_stream();
  const venturiStats_t before = world.stats();
  if (captured) VENTURI_CUDA(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  CHECK_OK(venturiGroupStart());
  CHECK_OK(venturiAllReduce(small_buffer.data(), small_buffer.data(), few, venturiInt32, venturiSum, world.comm, stream.get()));
  CHECK_OK(venturiAllReduce(large_buffer.data(), large_buffer.data(), many, venturiBfloat16, venturiSum, world.comm, stream.get()));
  CHECK_OK(venturiGroupEnd());
  if (captured) {
    cudaGraphExec_t replay = end_capture(stream.get());
    VENTURI_CUDA(cudaGraphLaunch(replay, stream.get()));
    VENTURI_CUDA(cudaGraphExecDestroy(replay));
  }
  VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
  CHECK(difference(small_buffer.read(), support::reference_reduce(ElementType::i32, ReduceOp::sum, small)) == "");
  CHECK(difference(large_buffer.read(), expected_sum(large)) == "");
  CHECK(world.stats().handedOverBytes - before.handedOverBytes == 4 * few);
  CHECK(world.stats().rawBytes - before.rawBytes >= 2 * many);
  CHECK(std::string(world.stats().link) == "p2p+ucx");
}

#if VENTURI_WITH_NCCL
TEST_CASE("a communicator starts from a unique id, or from NCCL's", "[cuda-nccl]") {
  const int rank = World::own_rank();
  const int ranks = World::rank_count();
  venturiComm_t comm = nullptr;
  SECTION("unique id") {
    venturiUniqueId id;
    if (rank == 0) CHECK_OK(venturiGetUniqueId(&id));
    MPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, MPI_COMM_WORLD);
    CHECK_OK(venturiCommInitRank(&comm, ranks, id, rank));
  }
  SECTION("NCCL") {
    ncclUniqueId id{};
    if (rank == 0) VENTURI_NCCL(GetUniqueId, &id);
    MPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, MPI_COMM_WORLD);
    ncclComm_t theirs = nullptr;
    VENTURI_NCCL(CommInitRank, &theirs, ranks, id, rank);
    CHECK_OK(venturiCommInitNccl(&comm, theirs, nullptr));
    VENTURI_NCCL(CommDestroy, theirs);
  }
  World(comm).check_usable();
}

static_assert(int{venturiRemoteError} == ncclRemoteError && int{venturiAvg} == ncclAvg &&
              int{venturiMax} == ncclMax && int{venturiBfloat16} == ncclBfloat16 &&
              int{venturiFloat16} == ncclFloat16 && int{venturiUint64} == ncclUint64);
#endif

}  // namespace venturi::test
