// What only buffers on a GPU can show.
#include "base/cuda.hpp"
#include "tests/ranks/kernels.hpp"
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

}  // namespace

TEST_CASE("a call is ordered on its stream, with buffers from cudaMallocAsync", "[cuda]") {
  const World& world = World::shared();
  const auto inputs = world.inputs(type, count);
  const Buffer source(MemorySpace::device, inputs.at(world.rank));
  const Buffer result(MemorySpace::device, bytes);
  const Stream stream = make_stream();
  void* pooled = nullptr;
  VENTURI_CUDA(cudaMallocAsync(&pooled, bytes, stream.get()));
  VENTURI_CUDA(cudaMemsetAsync(pooled, 0, bytes, stream.get()));
  keep_busy(stream.get(), 0.05);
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
  keep_busy(streams[2].get(), 0.1);
  for (size_t i = 0; i < 2; ++i) {
    CHECK_OK(sum(world, buffers.at(i).data(), buffers.at(i).data(), streams.at(i).get()));
  }
  freed_at_once.reset();
  VENTURI_CUDA(cudaDeviceSynchronize());
  for (size_t i = 0; i < 2; ++i) {
    CHECK(difference(buffers.at(i).read(), expected_sum(inputs.at(i))) == "");
  }
}

TEST_CASE("one call can have a host and a device buffer", "[cuda-host-paced]") {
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
  constexpr size_t words = 100000;
  const Buffer input(MemorySpace::device, 4 * words);
  const Buffer shifted(MemorySpace::device, 4 * words);
  const Buffer total(MemorySpace::device, 4 * words);
  const Stream stream = make_stream();
  VENTURI_CUDA(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  CHECK_OK(venturiSendRecv(input.data(), words, world->right(), shifted.data(), words,
                           world->left(), venturiFloat32, world->comm, stream.get()));
  CHECK_OK(venturiAllReduce(input.data(), total.data(), words, venturiInt32, venturiSum,
                            world->comm, stream.get()));
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  VENTURI_CUDA(cudaStreamEndCapture(stream.get(), &graph));
  VENTURI_CUDA(cudaGraphInstantiate(&replay, graph, 0));
  VENTURI_CUDA(cudaGraphDestroy(graph));
  for (u64 turn = 0; turn < (graph_goes_first ? 100 : 3); ++turn) {
    const auto inputs = world->inputs(ElementType::f32, words, turn);
    input.write(0, inputs.at(world->rank));
    VENTURI_CUDA(cudaGraphLaunch(replay, stream.get()));
    if (turn % 25 == 1) world->check_usable();
    VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
    CHECK(difference(shifted.read(), inputs.at(world->left())) == "");
    CHECK(difference(total.read(),
                     support::reference_reduce(ElementType::i32, ReduceOp::sum, inputs)) == "");
  }
  if (!graph_goes_first) world.reset();
  VENTURI_CUDA(cudaGraphExecDestroy(replay));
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
