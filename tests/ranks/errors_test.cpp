#include <future>
#include <thread>
#include <utility>

#include "tests/ranks/world.hpp"

namespace venturi::test {
namespace {

/// Rank 0 sends 3 MiB, and rank 1 expects another size.
void check_sizes_that_differ(const World& world, size_t expected) {
  if (world.rank > 1) return;
  const Bytes before(world.rank == 0 ? 3 * mib : expected, 7);
  const Guarded buffer(world.space, before);
  const auto result =
      world.rank == 0 ? venturiSend(buffer.data(), 3 * mib, venturiUint8, 1, world.comm, nullptr)
                      : venturiRecv(buffer.data(), expected, venturiUint8, 0, world.comm, nullptr);
  CHECK_THAT(world.eventual_refusal(result),
             mentions("send of 3145728") && mentions("receive of " + std::to_string(expected)));
  CHECK(difference(buffer.read(), before) == "");
}

}  // namespace

TEST_CASE("bad arguments are named, and the communicator stays usable", "[any]") {
  const World& world = World::shared();
  const Buffer buffer(world.space, 1024);
  u8* data = buffer.data();
  venturiComm_t comm = world.comm;
  CHECK_THAT(refusal(venturiSend(nullptr, 4, venturiInt, 0, comm, nullptr)),
             mentions("sendbuff is a null pointer"));
  CHECK_THAT(refusal(venturiAllReduce(data, nullptr, 4, venturiInt, venturiSum, comm, nullptr)),
             mentions("recvbuff is a null pointer"));
  CHECK_THAT(refusal(venturiRecv(data, 4, venturiInt, world.ranks, comm, nullptr)),
             mentions("peer rank " + std::to_string(world.ranks)));
  CHECK_THAT(refusal(venturiSend(data, 4, venturiInt, -1, comm, nullptr)),
             mentions("peer rank -1"));
  CHECK_THAT(refusal(venturiSend(data, 4, venturiNumTypes, 0, comm, nullptr)),
             mentions("datatype 12"));
  CHECK_THAT(refusal(venturiAllReduce(data, data, 4, venturiInt, venturiMaxRedOp, comm, nullptr)),
             mentions("reduction operator"));
  CHECK_THAT(refusal(venturiSend(data, ~size_t{0} / 2, venturiInt, 0, comm, nullptr)),
             mentions("more than memory can hold"));
  CHECK_THAT(
      refusal(venturiSend(data, 4, venturiInt, world.rank, comm, nullptr), venturiInvalidUsage),
      mentions("no counterpart"));
  CHECK_THAT(refusal(venturiAllReduce(data, data + 4, 4, venturiInt, venturiSum, comm, nullptr)),
             mentions("overlap"));
  CHECK_THAT(venturiGetLastError(comm),
             mentions("venturiAllReduce: sendbuff and recvbuff overlap"));
  world.check_usable();
}

TEST_CASE("bad arguments of the collectives are named too", "[several]") {
  const World& world = World::shared();
  const Buffer buffer(world.space, 4096);
  u8* data = buffer.data();
  u8* other = data + 2048;
  venturiComm_t comm = world.comm;
  const int own = world.rank;
  CHECK_THAT(refusal(venturiBcast(data, 4, venturiInt, world.ranks, comm, nullptr)),
             mentions("root rank"));
  CHECK_THAT(refusal(venturiReduce(data, nullptr, 4, venturiInt, venturiSum, own, comm, nullptr)),
             mentions("recvbuff is a null"));
  CHECK_THAT(refusal(venturiScatter(nullptr, data, 4, venturiInt, own, comm, nullptr)),
             mentions("sendbuff is a null"));
  CHECK_THAT(
      refusal(venturiAllGather(data + 16L * world.right(), data, 4, venturiInt, comm, nullptr)),
      mentions("overlap"));
  CHECK_THAT(refusal(venturiAlltoAll(data, data, 4, venturiInt, comm, nullptr)),
             mentions("overlap"));
  CHECK_THAT(refusal(venturiAllGather(data, other, size_t{1} << 62, venturiChar, comm, nullptr)),
             mentions("more than memory"));

  const std::vector<size_t> zeros(world.hosts.size(), 0);
  const std::vector<size_t> ones(world.hosts.size(), 1);
  const auto exchange = [&](const size_t* sent, const size_t* received, const size_t* places) {
    return refusal(venturiAlltoAllv(data, sent, zeros.data(), other, received, places, venturiInt,
                                    comm, nullptr));
  };
  CHECK_THAT(exchange(ones.data(), ones.data(), nullptr), mentions("rdispls is a null"));
  CHECK_THAT(exchange(ones.data(), zeros.data(), zeros.data()),
             mentions("sends itself 1 elements, but expects 0"));
  CHECK_THAT(exchange(ones.data(), ones.data(), zeros.data()),
             mentions("recvbuff for ranks 0 and 1 overlap"));
  world.check_usable();
}

TEST_CASE("an operator serves its type, until it is destroyed", "[any]") {
  const World& world = World::shared();
  const Buffer buffer(world.space, 64);
  const float scalar = 2;
  venturiRedOp_t op{};
  const auto create = [&](const void* from, venturiScalarResidence_t residence) {
    return venturiRedOpCreatePreMulSum(&op, from, venturiFloat, residence, world.comm);
  };
  const auto reduce = [&](venturiDataType_t type) {
    return refusal(
        venturiAllReduce(buffer.data(), buffer.data(), 4, type, op, world.comm, nullptr));
  };
  CHECK_THAT(refusal(create(nullptr, venturiScalarHostImmediate)), mentions("scalar is a null"));
  CHECK_THAT(refusal(create(&scalar, venturiMaxScalarResidence)), mentions("the residence"));
  if (world.space == MemorySpace::device) {
    CHECK_THAT(refusal(create(&scalar, venturiScalarDevice)), mentions("device or pinned memory"));
    CHECK_THAT(refusal(create(buffer.data(), venturiScalarHostImmediate)), mentions("host memory"));
  }
  CHECK_OK(create(&scalar, venturiScalarHostImmediate));
  CHECK_THAT(reduce(venturiInt), mentions("created for f32, but the datatype is i32"));
  CHECK_OK(venturiRedOpDestroy(op, world.comm));
  CHECK_THAT(reduce(venturiFloat), mentions("was destroyed"));
  CHECK_THAT(refusal(venturiRedOpDestroy(op, world.comm)), mentions("was destroyed"));
  CHECK_THAT(refusal(venturiRedOpDestroy(venturiSum, world.comm)), mentions("sum is built in"));
}

TEST_CASE("ranks that each take themselves for the root get an error",
          "[host-paced][device-paced]") {
  const World world;
  const Buffer buffer(world.space, 400);
  CHECK_THAT(world.eventual_refusal(
                 venturiBcast(buffer.data(), 100, venturiInt, world.rank, world.comm, nullptr)),
             mentions("broadcast of 100 i32") && mentions("with root"));
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_CASE("ranks that call different operations get an error", "[host-paced][device-paced]") {
  const World world;
  const Trial trial(world, world.call(world.rank == 0 ? Pattern::allgather : Pattern::alltoall,
                                      ElementType::f32, 100));
  const auto call = world.rank == 0 ? venturiAllGather : venturiAlltoAll;
  CHECK_THAT(world.eventual_refusal(call(trial.buffers().input, trial.buffers().output, 100,
                                         venturiFloat, world.comm, nullptr)),
             mentions("all-gather of 100") && mentions("all-to-all of 100"));
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_CASE("while a call waits, its state can be asked for, and an abort ends it",
          "[host-paced][device-paced]") {
  const World& usable = World::shared();
  World world;
  const Buffer buffer(world.space, 400);
  if (world.rank == 0) {
    venturiComm_t comm = std::exchange(world.comm, nullptr);
    auto watchdog = std::async(std::launch::async, [comm] {
      venturiResult_t state = venturiSuccess;
      for (int turn = 0; turn < 20 && state == venturiSuccess; ++turn) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
        venturiCommGetAsyncError(comm, &state);
      }
      return std::pair(state, venturiCommAbort(comm));
    });
    // One of the two waits, whatever the link.
    venturiRecv(buffer.data(), 100, venturiFloat, 1, comm, nullptr);
    static_cast<void>(buffer.read());
    CHECK(watchdog.get() == std::pair(venturiSuccess, venturiSuccess));
  }
  MPI_Barrier(MPI_COMM_WORLD);
  usable.check_usable();
}

TEST_CASE("per-peer counts that differ are named, also where one is 0",
          "[host-paced][device-paced]") {
  const World world;
  const Guarded buffer(world.space, Bytes(64, 7));
  std::vector<size_t> sent(world.hosts.size());
  const std::vector<size_t> zeros(world.hosts.size());
  if (world.rank == 0) sent[1] = 5;
  const venturiResult_t result =
      venturiAlltoAllv(buffer.data(), sent.data(), zeros.data(), buffer.data() + 32, zeros.data(),
                       zeros.data(), venturiInt, world.comm, nullptr);
  if (world.rank < 2) CHECK_THAT(world.eventual_refusal(result), mentions("all-to-all of 5 i32"));
  CHECK(buffer.read() == Bytes(64, 7));
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_CASE("a group with a bad call runs nothing", "[any]") {
  const World& world = World::shared();
  const Guarded output(world.space, Bytes(16, 7));
  CHECK_OK(venturiGroupStart());
  CHECK_OK(venturiRecv(output.data(), 4, venturiInt, world.left(), world.comm, nullptr));
  CHECK(venturiSend(nullptr, 4, venturiInt, world.right(), world.comm, nullptr) ==
        venturiInvalidArgument);
  CHECK_THAT(refusal(venturiGroupEnd()), mentions("null pointer"));
  CHECK(output.read() == Bytes(16, 7));
  world.check_usable();
}

TEST_CASE("sizes that differ between the ends are both named, and nothing is written",
          "[host-paced]") {
  check_sizes_that_differ(World::shared(), GENERATE(size_t{0}, 2 * mib, 4 * mib));
  World::shared().check_usable();
}

TEST_CASE("an allreduce on which one rank differs fails on all", "[host-paced]") {
  const World& world = World::shared();
  const bool odd_one = world.rank == world.ranks - 1;
  const Bytes before = varied_data(ElementType::f32, 409600, 1);
  const Guarded buffer(world.space, before);
  const auto reduce = [&](size_t count, venturiDataType_t type, venturiRedOp_t op) {
    return refusal(
        venturiAllReduce(buffer.data(), buffer.data(), count, type, op, world.comm, nullptr));
  };
  CHECK_THAT(reduce(odd_one ? 409598 : 409600, venturiFloat, venturiSum),
             mentions("409598") && mentions("409600"));
  CHECK_THAT(reduce(100, odd_one ? venturiInt : venturiFloat, venturiSum),
             mentions("i32") && mentions("f32"));
  CHECK_THAT(reduce(100, venturiFloat, odd_one ? venturiMax : venturiSum),
             mentions("(max)") && mentions("(sum)"));
  CHECK(difference(buffer.read(), before) == "");
  world.check_usable();
}

TEST_CASE("options that are bad or differ on one rank fail the creation on all", "[several]") {
  const auto create_with = [](const auto& change) {
    venturiConfig_t config = test_config();
    if (World::own_rank() == 1) change(config);
    venturiComm_t comm = nullptr;
    std::string message = refusal(venturiCommInitMpi(&comm, MPI_COMM_WORLD, &config));
    CHECK(comm == nullptr);
    return message;
  };
  CHECK_THAT(create_with([](venturiConfig_t& config) { config.codec = "none"; }),
             mentions("option codec") && mentions("rank 1 has none"));
  CHECK_THAT(create_with([](venturiConfig_t& config) { config.chunkBytes = mib; }),
             mentions("VENTURI_CHUNK_BYTES"));
  CHECK_THAT(create_with([](venturiConfig_t& config) { config.deterministic = 1; }),
             mentions("VENTURI_DETERMINISTIC") && mentions("rank 1 has on"));
  CHECK_THAT(create_with([](venturiConfig_t& config) { config.verify = 1; }),
             mentions("VENTURI_VERIFY"));
  CHECK_THAT(create_with([](venturiConfig_t& config) { config.link = "pigeon"; }),
             mentions("'pigeon'") && mentions("nccl"));
  CHECK_THAT(create_with([](venturiConfig_t& config) { config.size = 0; }),
             mentions("VENTURI_CONFIG_INITIALIZER"));
  venturiComm_t comm = nullptr;
  CHECK_THAT(refusal(venturiCommInitMpi(&comm, MPI_COMM_NULL, nullptr)), mentions("is null"));
}

TEST_CASE("a peer that never calls ends in a timeout that names it", "[host-paced]") {
  const World& usable = World::shared();
  venturiConfig_t config = test_config();
  config.timeoutSeconds = 3;
  const World world(config);
  const Buffer buffer(world.space, 400);
  if (world.rank == 0) {
    const auto receive = [&] {
      return refusal(venturiRecv(buffer.data(), 100, venturiFloat, 1, world.comm, nullptr),
                     venturiRemoteError);
    };
    CHECK_THAT(receive(),
               mentions("timed out") && mentions("rank 1 to join the receive of 100 f32"));
    CHECK_THAT(receive(), mentions("failed earlier"));
    venturiResult_t state = venturiSuccess;
    CHECK_OK(venturiCommGetAsyncError(world.comm, &state));
    CHECK(state == venturiRemoteError);
  }
  usable.check_usable();
}

TEST_CASE("abort from another thread frees a waiting call, and kills the handle", "[host-paced]") {
  const World world;
  const Buffer buffer(world.space, 400);
  if (world.rank == 0) {
    auto aborter = std::async(std::launch::async, [&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
      return venturiCommAbort(world.comm);
    });
    CHECK_THAT(refusal(venturiRecv(buffer.data(), 100, venturiFloat, 1, world.comm, nullptr),
                       venturiInvalidUsage),
               mentions("aborted"));
    CHECK(aborter.get() == venturiSuccess);
    int ranks = 0;
    CHECK_THAT(refusal(venturiCommCount(world.comm, &ranks)), mentions("destroyed"));
  }
  World::shared().check_usable();
}

TEST_CASE("on a device-paced link, sizes that differ fail the communicator", "[device-paced]") {
  const World world;
  check_sizes_that_differ(world, GENERATE(size_t{0}, 2 * mib, 4 * mib));
  if (world.rank < 2) {
    CHECK_THAT(refusal(venturiSend(nullptr, 0, venturiUint8, 1 - world.rank, world.comm, nullptr)),
               mentions("failed earlier"));
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_CASE("on a device-paced link, an allreduce on which one rank differs fails on all",
          "[device-paced]") {
  const World world;
  const size_t count = world.rank == world.ranks - 1 ? 409598 : 409600;
  const Guarded buffer(world.space, varied_data(ElementType::f32, count, 1));
  CHECK_THAT(
      world.eventual_refusal(venturiAllReduce(buffer.data(), buffer.data(), count, venturiFloat,
                                              venturiSum, world.comm, nullptr)),
      mentions("409598") && mentions("409600"));
  static_cast<void>(buffer.read());  // Checks the guards.
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_CASE("on a device-paced link, a peer that never calls is named in a timeout",
          "[device-paced]") {
  venturiConfig_t config = test_config();
  config.timeoutSeconds = World::own_rank() == 0 ? 2 : 30;
  MPI_Barrier(MPI_COMM_WORLD);
  const World world(config);
  const Buffer buffer(world.space, 400);
  if (world.rank == 0) {
    CHECK_THAT(world.eventual_refusal(
                   venturiRecv(buffer.data(), 100, venturiFloat, 1, world.comm, nullptr),
                   venturiRemoteError),
               mentions("timed out") && mentions("rank 1 in the receive of 100 f32"));
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

}  // namespace venturi::test
