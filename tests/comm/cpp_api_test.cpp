// Only the public header: the library's own classes have some of the same names.
#include <array>
#include <vector>
#include <venturi.hpp>

#include "tests/harness/catch.hpp"

namespace {

using venturi::Communicator;
using Ints = std::vector<int>;
using Pair = std::array<Communicator, 2>;

static_assert(venturi::data_type_of<__nv_bfloat16>() == venturiBfloat16);
static_assert(venturi::data_type_of<__half>() == venturiFloat16);
static_assert(venturi::data_type_of<__nv_fp8_e4m3>() == venturiFloat8e4m3);
static_assert(venturi::data_type_of<__nv_fp8_e5m2>() == venturiFloat8e5m2);
static_assert(venturi::data_type_of<float>() == venturiFloat32);
static_assert(venturi::data_type_of<double>() == venturiFloat64);
static_assert(venturi::data_type_of<signed char>() == venturiInt8);
static_assert(venturi::data_type_of<unsigned char>() == venturiUint8);
static_assert(venturi::data_type_of<unsigned>() == venturiUint32);
static_assert(venturi::data_type_of<long long>() == venturiInt64);
static_assert(venturi::data_type_of<size_t>() == venturiUint64);
static_assert(!std::is_copy_constructible_v<Communicator>);

Pair make_pair_of_ranks(double timeout_seconds = 30) {
  venturiConfig_t config = venturi::default_config();
  config.memory = "host";
  config.link = "shm";
  config.timeoutSeconds = timeout_seconds;
  const venturiUniqueId id = venturi::unique_id();
  Pair ranks;
  venturi::group([&] {
    for (int rank = 0; rank < 2; ++rank) ranks.at(rank) = Communicator(2, id, rank, config);
  });
  return ranks;
}

/// Rank 0 has {1, 2} and rank 1 {10, 20}. Gives both ranks' outputs, which start as zeros.
template <class Operation>
std::array<Ints, 2> outputs_of(const Pair& ranks, size_t count, const Operation& operation) {
  const std::array<Ints, 2> inputs = {Ints{1, 2}, Ints{10, 20}};
  std::array<Ints, 2> outputs = {Ints(count), Ints(count)};
  venturi::group([&] {
    for (size_t rank = 0; rank < 2; ++rank)
      operation(ranks.at(rank), inputs.at(rank).data(), outputs.at(rank).data());
  });
  return outputs;
}

template <class Call>
venturiResult_t result_of(const Call& call) {
  try {
    call();
    return venturiSuccess;
  } catch (const venturi::Error& error) {
    return error.result();
  }
}

}  // namespace

#define CHECK_OUTPUTS(call, ...)                                                            \
  {                                                                                         \
    const std::array<Ints, 2> expected = {__VA_ARGS__};                                     \
    const auto operation = [](const Communicator& comm, const int* in, int* out) { call; }; \
    CHECK(outputs_of(ranks, expected[0].size(), operation) == expected);                    \
  }

TEST_CASE("the C++ owner runs each operation", "[comm]") {
  const Pair ranks = make_pair_of_ranks();
  CHECK(ranks[1].rank() == 1);
  CHECK(ranks[1].ranks() == 2);
  CHECK(ranks[1].device() == -1);
  CHECK_OUTPUTS(comm.all_reduce(in, out, 2, venturiSum), Ints{11, 22}, Ints{11, 22});
  CHECK_OUTPUTS(comm.reduce(in, out, 2, venturiProd, 1), Ints{0, 0}, Ints{10, 40});
  CHECK_OUTPUTS(comm.broadcast(in, out, 2, 1), Ints{10, 20}, Ints{10, 20});
  CHECK_OUTPUTS(comm.reduce_scatter(in, out, 1, venturiSum), Ints{11}, Ints{22});
  CHECK_OUTPUTS(comm.all_gather(in, out, 1), Ints{1, 10}, Ints{1, 10});
  CHECK_OUTPUTS(comm.gather(in, out, 1, 1), Ints{0, 0}, Ints{1, 10});
  CHECK_OUTPUTS(comm.scatter(in, out, 1, 1), Ints{10}, Ints{20});
  CHECK_OUTPUTS(comm.all_to_all(in, out, 1), Ints{1, 10}, Ints{2, 20});
  CHECK_OUTPUTS(comm.rank() == 0 ? comm.send(in, 2, 1) : comm.recv(out, 2, 0), Ints{0, 0},
                Ints{1, 2});
  CHECK(ranks[0].stats().rawBytes > 0);
  CHECK_NOTHROW(ranks[0].check_async_error());
}

TEST_CASE("the C++ owner sends deltas", "[comm]") {
  const Pair ranks = make_pair_of_ranks();
  static constexpr std::array base = {1, 7};
  CHECK_OUTPUTS(comm.broadcast_delta(in, out, base.data(), 2, 0), Ints{1, 2}, Ints{1, 2});
  CHECK_OUTPUTS(comm.all_gather_delta(in, out, base.data(), 1), Ints{1, 10}, Ints{1, 10});
  CHECK_OUTPUTS(comm.rank() == 0 ? comm.send_delta(in, base.data(), 2, 1)
                                 : comm.recv_delta(out, base.data(), 2, 0),
                Ints{0, 0}, Ints{1, 2});
}

TEST_CASE("the C++ owner frees its communicator once", "[comm]") {
  Pair ranks = make_pair_of_ranks();
  Pair parts;
  venturi::group([&] {
    parts[0] = ranks[0].split(VENTURI_SPLIT_NOCOLOR, 0);
    parts[1] = ranks[1].split(7, 0);
  });
  CHECK(!parts[0]);
  CHECK(parts[1].ranks() == 1);

  int count = 0;
  venturiComm_t handle = parts[1].get();
  {
    const Communicator moved = std::move(parts[1]);
    CHECK(venturiCommCount(handle, &count) == venturiSuccess);
  }
  CHECK(venturiCommCount(handle, &count) == venturiInvalidArgument);

  handle = ranks[0].get();
  ranks[0].destroy();
  CHECK(!ranks[0]);
  CHECK_NOTHROW(ranks[0].destroy());
  CHECK(venturiCommCount(handle, &count) == venturiInvalidArgument);
}

TEST_CASE("the C++ owner throws the cause, and closes the group", "[comm]") {
  const Pair ranks = make_pair_of_ranks(0.2);
  int value = 0;
  CHECK_THROWS_WITH(venturi::group([&] { ranks[0].send(&value, 1, 5); }),
                    mentions("venturiSend") && mentions("5"));
  CHECK(venturiGroupEnd() == venturiInvalidUsage);
  CHECK(result_of([&] { ranks[0].recv(&value, 1, 1); }) == venturiRemoteError);
  CHECK_THROWS_WITH(ranks[0].check_async_error(), mentions("timed out"));
  ranks[0].abort();
  CHECK(result_of([&] { ranks[0].recv(&value, 1, 1); }) == venturiInvalidArgument);
}

TEST_CASE("an exception that ends the C++ owner aborts its communicator", "[comm]") {
  Pair ranks = make_pair_of_ranks();
  CHECK_THROWS_AS(
      [&] {
        const Communicator ending = std::move(ranks[0]);
        throw std::logic_error("the program gives up");
      }(),
      std::logic_error);
  int value = 0;
  CHECK_THROWS_WITH(ranks[1].recv(&value, 1, 0), mentions("abort"));
}
