// Calls that NCCL matches with each other, and how many of them.
#include <dlfcn.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <climits>
#include <fstream>

#include "base/descriptor.hpp"
#include "tests/dropin/nccl_program.hpp"

namespace venturi::test {
namespace {

/// Data that gets another scheme for each of the types.
Bytes data_of(ncclDataType_t type, size_t bytes) {
  if (type != ncclInt64) {
    const auto element = static_cast<ElementType>(type);
    return support::tensor_like(element, bytes / element_bytes(element), 1);
  }
  Bytes keys(bytes);
  for (size_t i = 0; i < bytes / 8; ++i) store(&keys[8 * i], u64{1000000 + 3 * i});
  return keys;
}

size_t count_in(size_t bytes, ncclDataType_t type) {
  return bytes / element_bytes(static_cast<ElementType>(type));
}

/// Every rank sends all its messages before it receives any.
void check_sends_before_receives(size_t messages, size_t bytes) {
  CAPTURE(messages, bytes);
  const NcclWorld& world = NcclWorld::shared();
  const Buffer sent(world.space, support::random_bytes(messages * bytes, world.rank));
  const Buffer received(world.space, messages * bytes);
  for (size_t i = 0; i < messages; ++i)
    CHECK_NCCL(
        ncclSend(sent.data() + i * bytes, bytes, ncclUint8, world.right(), world.comm, nullptr));
  for (size_t i = 0; i < messages; ++i)
    CHECK_NCCL(
        ncclRecv(received.data() + i * bytes, bytes, ncclUint8, world.left(), world.comm, nullptr));
  CHECK(difference(received.read(), support::random_bytes(messages * bytes, world.left())) == "");
}

}  // namespace

TEST_CASE("operations that reduce nothing match by their bytes", "[operations][any-link]") {
  const NcclWorld& world = NcclWorld::shared();
  constexpr size_t bytes = 2 * mib;
  for (const auto [first, others] : std::to_array<std::array<ncclDataType_t, 2>>(
           {{ncclFloat, ncclUint8}, {ncclInt64, ncclBfloat16}, {ncclBfloat16, ncclDouble}})) {
    CAPTURE(first, others);
    const ncclDataType_t type = world.rank == 0 ? first : others;
    const size_t count = count_in(bytes, type);
    const Buffer input(world.space, data_of(type, bytes));
    const Buffer broadcast(world.space, Bytes(bytes));
    const Buffer received(world.space, Bytes(bytes));
    const Buffer gathered(world.space, Bytes(bytes * world.hosts.size()));
    CHECK(calls_with(Outcome::compressed, [&] {
            CHECK_NCCL(
                ncclBroadcast(input.data(), broadcast.data(), count, type, 0, world.comm, nullptr));
            CHECK_NCCL(
                ncclAllGather(input.data(), gathered.data(), count, type, world.comm, nullptr));
          }) == 2);
    if (world.rank == 0) CHECK_NCCL(ncclSend(input.data(), count, type, 1, world.comm, nullptr));
    if (world.rank == 1) CHECK_NCCL(ncclRecv(received.data(), count, type, 0, world.comm, nullptr));
    const Bytes expected = data_of(first, bytes);
    CHECK(difference(broadcast.read(), expected) == "");
    CHECK(difference(gathered.read(0, bytes), expected) == "");
    CHECK(difference(gathered.read(bytes, bytes), data_of(others, bytes)) == "");
    if (world.rank == 1) CHECK(difference(received.read(), expected) == "");
  }
}

TEST_CASE("an all-to-all matches other ranks' sends and receives", "[operations][within-host]") {
  const NcclWorld& world = NcclWorld::shared();
  const Trial trial(world, world.call(Pattern::alltoall, ElementType::f32, large));
  const support::Buffers buffers = trial.buffers();
  if (world.rank == 0) world.submit(trial);
  CHECK_NCCL(ncclGroupStart());
  for (int peer = 0; peer < world.ranks && world.rank != 0; ++peer) {
    const size_t offset = 4 * large * peer;
    CHECK_NCCL(ncclSend(buffers.input + offset, large, ncclFloat, peer, world.comm, nullptr));
    CHECK_NCCL(ncclRecv(buffers.output + offset, large, ncclFloat, peer, world.comm, nullptr));
  }
  CHECK_NCCL(ncclGroupEnd());
  trial.check();
}

TEST_CASE("as many sends as NCCL holds within a host complete before their receives",
          "[operations]") {
  check_sends_before_receives(8, 1000);
  check_sends_before_receives(8, 256 * kib);
}

TEST_CASE("as many sends as NCCL's sockets hold complete before their receives", "[sockets]") {
  check_sends_before_receives(300, kib);
  check_sends_before_receives(100, 16 * kib);
  check_sends_before_receives(49, 128 * kib);
  check_sends_before_receives(13, mib);
  check_sends_before_receives(3, 4 * mib);
}

TEST_CASE("NCCL's sockets get the room that large messages would have given them", "[mock]") {
  NcclWorld::shared();
  const Descriptor listener(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in place{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const address = reinterpret_cast<sockaddr*>(&place);
  socklen_t length = sizeof(place);
  REQUIRE(bind(listener.get(), address, length) == 0);
  REQUIRE(listen(listener.get(), 1) == 0);
  REQUIRE(getsockname(listener.get(), address, &length) == 0);
  const auto option_after = [&](void (*take)(int, int*), int name) {
    const Descriptor caller(socket(AF_INET, SOCK_STREAM, 0));
    REQUIRE(connect(caller.get(), address, length) == 0);
    int value = 0;
    take(listener.get(), &value);
    const Descriptor accepted(value);
    socklen_t size = sizeof(value);
    REQUIRE(getsockopt(accepted.get(), SOL_SOCKET, name, &value, &size) == 0);
    return value;
  };
  const auto by_nccl = reinterpret_cast<void (*)(int, int*)>(dlsym(RTLD_DEFAULT, "mock_accept"));
  const auto by_program = [](int from, int* accepted) {
    *accepted = accept(from, nullptr, nullptr);
  };
  int usual = 0;
  int most = 0;
  std::ifstream("/proc/sys/net/ipv4/tcp_rmem") >> usual >> usual >> most;
  CHECK(option_after(by_nccl, SO_RCVBUF) >= most / 2);
  CHECK(option_after(by_nccl, SO_RCVLOWAT) == 1);
  CHECK(option_after(by_program, SO_RCVBUF) == usual);
}

TEST_CASE("a broadcast's ranks run as far ahead of the next as over NCCL's sockets", "[sockets]") {
  const NcclWorld& world = NcclWorld::shared();
  constexpr size_t messages = 13;
  const Bytes data = support::random_bytes(messages * mib, 1);
  const Buffer buffer(world.space, world.rank == 0 ? data : Bytes(data.size()));
  for (int earlier = 0; earlier < world.rank; ++earlier) MPI_Barrier(MPI_COMM_WORLD);
  for (size_t i = 0; i < messages; ++i)
    CHECK_NCCL(ncclBcast(buffer.data() + i * mib, mib, ncclUint8, 0, world.comm, nullptr));
  CHECK(difference(buffer.read(), data) == "");
  for (int later = world.rank + 1; later < world.ranks; ++later) MPI_Barrier(MPI_COMM_WORLD);
}

TEST_CASE("what small rings cannot hold within a host is left to NCCL", "[within-host]") {
  const ScopedVariable chunk("VENTURI_CHUNK_BYTES", "64K");
  const NcclWorld world;
  const auto check = [&](Pattern pattern, Outcome expected, u64 calls) {
    const Trial trial(world, world.call(pattern, ElementType::f32, large), {.summable = true});
    CHECK(calls_with(expected, [&] { world.submit(trial); }) == calls);
    trial.check();
  };
  check(Pattern::sendrecv, Outcome::buffered, 2);
  check(Pattern::broadcast, Outcome::buffered, 1);
  check(Pattern::reduce, Outcome::buffered, 1);
  check(Pattern::alltoall, Outcome::compressed, 1);  // Its own block is ours.
  check(Pattern::allreduce, Outcome::compressed, 1);
}

TEST_CASE("a group can have 40,000 sends and receives", "[operations]") {
  const NcclWorld& world = NcclWorld::shared();
  constexpr size_t messages = 20000;
  const Buffer sent(world.space, support::random_bytes(4 * messages, world.rank));
  const Buffer received(world.space, 4 * messages);
  std::string errors = nccl_error(ncclGroupStart());
  for (size_t at = 0; at < 4 * messages; at += 4) {
    errors +=
        nccl_error(ncclSend(sent.data() + at, 1, ncclInt, world.right(), world.comm, nullptr));
    errors +=
        nccl_error(ncclRecv(received.data() + at, 1, ncclInt, world.left(), world.comm, nullptr));
  }
  CHECK(errors + nccl_error(ncclGroupEnd()) == "");
  CHECK(difference(received.read(), support::random_bytes(4 * messages, world.left())) == "");
}

TEST_CASE("a group can have 600 allreduces", "[many-ranks]") {
  const NcclWorld& world = NcclWorld::shared();
  constexpr size_t calls = 600;
  constexpr size_t bytes = 128 * kib;
  const Buffer buffer(world.space, Bytes(calls * bytes, 1));
  CHECK(calls_with(Outcome::compressed, [&] {
          CHECK_NCCL(ncclGroupStart());
          for (u8* part = buffer.data(); part != buffer.data() + calls * bytes; part += bytes)
            CHECK_NCCL(ncclAllReduce(part, part, bytes, ncclUint8, ncclSum, world.comm, nullptr));
          CHECK_NCCL(ncclGroupEnd());
        }) == calls);
  CHECK(difference(buffer.read(), Bytes(calls * bytes, static_cast<u8>(world.ranks))) == "");
}

TEST_CASE("sends between ranks that have no ring are forwarded, beside those that have",
          "[few-rings]") {
  const NcclWorld& world = NcclWorld::shared();
  const auto data_of = [](int rank) { return Bytes(large, static_cast<u8>(rank)); };
  const Buffer input(world.space, data_of(world.rank));
  const Buffer output(world.space, large);
  const auto shift = [&](int distance) {
    const int to = (world.rank + distance) % world.ranks;
    const int from = (world.rank + world.ranks - distance) % world.ranks;
    CHECK_NCCL(ncclGroupStart());
    CHECK_NCCL(ncclSend(input.data(), large, ncclUint8, to, world.comm, nullptr));
    CHECK_NCCL(ncclRecv(output.data(), large, ncclUint8, from, world.comm, nullptr));
    CHECK_NCCL(ncclGroupEnd());
    CHECK(difference(output.read(), data_of(from)) == "");
  };
  CHECK(calls_with(Outcome::compressed, [&] { shift(1); }) == 2);
  CHECK(calls_with(Outcome::many_ranks, [&] { shift(world.ranks / 2 - 1); }) == 2);
  shift(2);
  CHECK(calls_with(Outcome::compressed, [&] {
          CHECK_NCCL(ncclAllReduce(input.data(), output.data(), large, ncclUint8, ncclMax,
                                   world.comm, nullptr));
        }) == 1);
  CHECK(difference(output.read(), data_of(world.ranks - 1)) == "");
}

TEST_CASE("a collective matches under its profiling name, and with a config that sets nothing",
          "[later-functions]") {
  using WithConfig = ncclResult_t(const void*, void*, size_t, ncclDataType_t, ncclRedOp_t,
                                  ncclComm_t, cudaStream_t, const void*);
  auto* const with_config =
      reinterpret_cast<WithConfig*>(dlsym(RTLD_DEFAULT, "ncclAllReduceConfig"));
  auto* const profiled =
      reinterpret_cast<decltype(ncclAllReduce)*>(dlsym(RTLD_DEFAULT, "pncclAllReduce"));
  REQUIRE((with_config != nullptr && profiled != nullptr));
  struct {
    size_t size = 40;
    unsigned magic = 0xcafebeef;
    unsigned version = 23207;
    void* extensions = nullptr;
    int blocks[4] = {INT_MIN, INT_MIN, INT_MIN, INT_MIN};
  } config;
  const NcclWorld& world = NcclWorld::shared();
  for (const Outcome expected : {Outcome::compressed, Outcome::unserved}) {
    const Trial trial(world, world.call(Pattern::allreduce, ElementType::f32, large),
                      {.summable = true});
    const u8* input = trial.buffers().input;
    u8* output = trial.buffers().output;
    const bool is_plain = expected == Outcome::compressed;
    config.blocks[1] = is_plain ? INT_MIN : 2;
    CHECK(calls_with(expected, [&] {
            CHECK_NCCL(is_plain && world.rank == 0
                           ? profiled(input, output, large, ncclFloat, ncclSum, world.comm, nullptr)
                           : with_config(input, output, large, ncclFloat, ncclSum, world.comm,
                                         nullptr, is_plain && world.rank == 2 ? nullptr : &config));
          }) == 1);
    trial.check();
  }
}

}  // namespace venturi::test
