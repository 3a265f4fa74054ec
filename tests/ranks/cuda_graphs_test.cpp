// Operations in CUDA graphs.
#include "tests/ranks/cuda_cases.hpp"

namespace venturi::test::cuda_cases {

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

TEST_CASE("two calls in one graph from forked streams, and two graphs, stay in order",
          "[cuda-async]") {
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
      CHECK_OK(sum(world, sources.at(i).data(), results.data() + (2 * g + i) * bytes,
                   streams.at(i).get()));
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

}  // namespace venturi::test::cuda_cases
