// Operations in CUDA graphs.
#include <list>

#include "tests/harness/kinds.hpp"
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

TEST_CASE("every operation runs from a graph, which reads a factor when it is launched",
          "[cuda-graph]") {
  const World& world = World::shared();
  const Stream stream = make_stream();
  std::list<Trial> trials;
  for (const Pattern pattern : all_patterns()) {
    trials.emplace_back(world,
                        world.call(pattern, type, 40001, ReduceOp::premul_sum, world.ranks - 1),
                        Manner{.seed = trials.size(), .late_factor = true, .summable = true});
  }
  const auto set_factors = [&](bool right) {
    for (const Trial& trial : trials) {
      const u64 factor = right ? trial.call().factors.at(world.rank) : 0;
      copy_memory(world.space, const_cast<u8*>(trial.buffers().late_factor), &factor,
                  sizeof(factor));
    }
  };
  set_factors(false);
  const u64 before = world.stats().handedOver[venturiHandOverCaptured].operations;
  VENTURI_CUDA(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  CHECK_OK(venturiGroupStart());
  for (const Trial& trial : trials) world.submit(trial, stream.get());
  CHECK_OK(venturiGroupEnd());
  cudaGraphExec_t replay = end_capture(stream.get());
  for (const bool right : {false, true}) {
    set_factors(right);
    VENTURI_CUDA(cudaGraphLaunch(replay, stream.get()));
    VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
  }
  VENTURI_CUDA(cudaGraphExecDestroy(replay));
  for (const Trial& trial : trials) trial.check();
  const venturiStats_t stats = world.stats();
  CHECK((stats.handedOver[venturiHandOverCaptured].operations > before) ==
        (std::string(stats.link) == "nccl"));
}

TEST_CASE("a graph of deltas asks about the bases each time that it is launched", "[cuda-graph]") {
  const World& world = World::shared();
  Bytes weights = world.inputs(type, count).front();
  const Buffer input(MemorySpace::device, bytes);
  const Buffer copy(MemorySpace::device, weights);
  const Stream stream = make_stream();
  VENTURI_CUDA(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  CHECK_OK(venturiBroadcastDelta(input.data(), copy.data(), copy.data(), count, venturiBfloat16, 0,
                                 world.comm, stream.get()));
  cudaGraphExec_t replay = end_capture(stream.get());
  for (u64 turn = 0; turn < 6; ++turn) {
    weights = another_version(weights, type, turn);
    input.write(0, weights);
    if (turn % 3 == 1 && world.rank == world.ranks - 1) copy.write(0, Bytes(bytes / 2));
    VENTURI_CUDA(cudaGraphLaunch(replay, stream.get()));
    VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
    CHECK(difference(copy.read(), weights) == "");
  }
  VENTURI_CUDA(cudaGraphExecDestroy(replay));
}

TEST_CASE("the nccl link refuses to capture a deterministic reduction", "[cuda-nccl-link]") {
  venturiConfig_t config = test_config();
  config.deterministic = 1;
  const World world(config);
  const Buffer buffer(MemorySpace::device, bytes);
  const Stream stream = make_stream();
  VENTURI_CUDA(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  CHECK_THAT(refusal(sum(world, buffer.data(), buffer.data(), stream.get()), venturiInvalidUsage),
             mentions("VENTURI_DETERMINISTIC"));
  VENTURI_CUDA(cudaGraphExecDestroy(end_capture(stream.get())));
  world.check_usable();
}

TEST_CASE("calls from forked streams stay in order, in two graphs that are captured in turns",
          "[cuda-async]") {
  const World& world = World::shared();
  const std::array streams = {make_stream(), make_stream()};
  const std::array forks = {make_stream(), make_stream()};
  const std::array inputs = {world.inputs(type, count, 1), world.inputs(type, count, 2)};
  const std::array sources = {Buffer(MemorySpace::device, inputs[0].at(world.rank)),
                              Buffer(MemorySpace::device, inputs[1].at(world.rank))};
  const Buffer results(MemorySpace::device, Bytes(4 * bytes));
  const auto order = [event = make_event()](const Stream& earlier, const Stream& later) {
    VENTURI_CUDA(cudaEventRecord(event.get(), earlier.get()));
    VENTURI_CUDA(cudaStreamWaitEvent(later.get(), event.get()));
  };
  for (size_t g = 0; g < 2; ++g) {
    VENTURI_CUDA(cudaStreamBeginCapture(streams.at(g).get(), cudaStreamCaptureModeGlobal));
    order(streams.at(g), forks.at(g));
  }
  for (size_t i = 0; i < 2; ++i) {
    for (size_t g = 0; g < 2; ++g) {
      CHECK_OK(sum(world, sources.at(i).data(), results.data() + (2 * g + i) * bytes,
                   (i == 0 ? streams : forks).at(g).get()));
    }
  }
  std::array<cudaGraph_t, 2> graphs{};
  for (size_t g = 0; g < 2; ++g) {
    order(forks.at(g), streams.at(g));
    VENTURI_CUDA(cudaStreamEndCapture(streams.at(g).get(), &graphs.at(g)));
  }
  const std::array replays = {instantiate(graphs[0]), instantiate(graphs[1])};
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
