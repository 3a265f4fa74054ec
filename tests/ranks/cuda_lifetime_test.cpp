// How communicators on GPUs begin, choose their links, and end.
#include <future>
#include <thread>

#include "base/device.hpp"
#include "tests/ranks/cuda_cases.hpp"
#if VENTURI_WITH_NCCL
#include "pipeline/transport/nccl/library.hpp"
#endif

namespace venturi::test::cuda_cases {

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

TEST_CASE("aborting one communicator does not wait for another's kernel", "[cuda-abort]") {
  const std::array<World, 2> worlds;
  const Buffer buffer(MemorySpace::device, 2 * bytes);
  if (World::own_rank() == 0) {
    for (size_t i = 0; i < 2; ++i) {
      CHECK_OK(venturiRecv(buffer.data() + i * bytes, count, venturiBfloat16, 1, worlds.at(i).comm,
                           nullptr));
    }
    // The second kernel is queued behind the first.
    CHECK_OK(venturiCommAbort(worlds[1].comm));
    CHECK(cudaStreamQuery(nullptr) == cudaErrorNotReady);
    CHECK_OK(venturiCommAbort(worlds[0].comm));
    CHECK(cudaStreamSynchronize(nullptr) == cudaSuccess);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  World::shared().check_usable();
}

TEST_CASE("a buffer that we pinned is not taken for one that its owner pinned",
          "[cuda-one-process]") {
  const Bytes data(mib);
  std::shared_ptr<void> first = pin_for_device(data.data(), data.size());
  CHECK(locate(&data[5]).pageable);
  const std::shared_ptr<void> second = pin_for_device(&data[5], 100);
  first.reset();
  cudaPointerAttributes attributes{};
  VENTURI_CUDA(cudaPointerGetAttributes(&attributes, &data[5]));
  CHECK(attributes.type == cudaMemoryTypeHost);
}

TEST_CASE("one thread drives two ranks of one process", "[cuda-one-process]") {
  const std::array devices = {0, 0};
  std::array<venturiComm_t, 2> comms{};
  REQUIRE(error_of(venturiCommInitAll(comms.data(), 2, devices.data())) == "");
  const std::vector<Bytes> inputs = {varied_data(type, count, 1), varied_data(type, count, 2)};
  const std::array buffers = {Buffer(MemorySpace::device, inputs[0]),
                              Buffer(MemorySpace::device, inputs[1])};
  CHECK_OK(venturiGroupStart());
  for (size_t i = 0; i < 2; ++i) {
    CHECK_OK(venturiAllReduce(buffers.at(i).data(), buffers.at(i).data(), count, venturiBfloat16,
                              venturiSum, comms.at(i), nullptr));
  }
  CHECK_OK(venturiGroupEnd());
  for (size_t i = 0; i < 2; ++i) {
    CHECK(difference(buffers.at(i).read(), expected_sum(inputs)) == "");
    CHECK_OK(venturiCommDestroy(comms.at(i)));
  }
}

TEST_CASE("auto hands small collectives to NCCL, also in a group with our own work",
          "[cuda-auto]") {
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
  CHECK_OK(venturiAllReduce(small_buffer.data(), small_buffer.data(), few, venturiInt32, venturiSum,
                            world.comm, stream.get()));
  CHECK_OK(venturiAllReduce(large_buffer.data(), large_buffer.data(), many, venturiBfloat16,
                            venturiSum, world.comm, stream.get()));
  CHECK_OK(venturiGroupEnd());
  if (captured) {
    cudaGraphExec_t replay = end_capture(stream.get());
    VENTURI_CUDA(cudaGraphLaunch(replay, stream.get()));
    VENTURI_CUDA(cudaGraphExecDestroy(replay));
  }
  VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
  CHECK(difference(small_buffer.read(),
                   support::reference_reduce(ElementType::i32, ReduceOp::sum, small)) == "");
  CHECK(difference(large_buffer.read(),
                   support::reference_reduce({type, ReduceOp::sum, {}, world.hosts}, large)) == "");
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
  const World world(comm);
  // Large enough that `auto` does not hand it over.
  world.check_allreduce(type, ReduceOp::sum, world.inputs(type, mib));
}

static_assert(int{venturiRemoteError} == ncclRemoteError && int{venturiAvg} == ncclAvg &&
              int{venturiMax} == ncclMax && int{venturiBfloat16} == ncclBfloat16 &&
              int{venturiFloat16} == ncclFloat16 && int{venturiUint64} == ncclUint64);
#endif

TEST_CASE("two communicators' hand-overs share a stream, in any order on each rank",
          "[cuda-auto]") {
  const World second;
  const std::array<const World*, 2> worlds = {&World::shared(), &second};
  constexpr size_t few = 100;
  const auto inputs = second.inputs(ElementType::i32, few);
  const std::array buffers = {Buffer(MemorySpace::device, inputs.at(second.rank)),
                              Buffer(MemorySpace::device, inputs.at(second.rank))};
  const Stream stream = make_stream();
  CHECK_OK(venturiGroupStart());
  for (size_t turn = 0; turn < 2; ++turn) {
    const size_t i = turn ^ static_cast<size_t>(second.rank % 2);
    CHECK_OK(venturiAllReduce(buffers.at(i).data(), buffers.at(i).data(), few, venturiInt32,
                              venturiSum, worlds.at(i)->comm, stream.get()));
  }
  CHECK_OK(venturiGroupEnd());
  VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
  const Bytes total = support::reference_reduce(ElementType::i32, ReduceOp::sum, inputs);
  for (const Buffer& buffer : buffers) CHECK(difference(buffer.read(), total) == "");
  CHECK(second.stats().handedOver[venturiHandOverSmall].operations == 1);
}

}  // namespace venturi::test::cuda_cases
