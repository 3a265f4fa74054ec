// All operations against the reference, alone and in seeded sequences.
#include <bit>

#include "pipeline/transport/mpi/mpi.hpp"
#include "tests/ranks/sequence.hpp"
#include "tools/support/call_mpi.hpp"

namespace venturi::test {
namespace {

void check_all_operations(const World& world) {
  u64 seed = 0;
  for (const Pattern pattern : all_patterns()) {
    for (const size_t count : {0, 1, 23001}) {
      for (const bool in_place : {false, true}) {
        const auto root = static_cast<int>(++seed % world.hosts.size());
        world.run(world.call(pattern, ElementType::f64, count, ReduceOp::sum, root),
                  {seed, in_place});
      }
    }
  }
}

void check_all_reductions(const World& world) {
  u64 seed = 0;
  for (const Pattern pattern : {Pattern::allreduce, Pattern::reducescatter, Pattern::reduce}) {
    for (const ElementType type : all_types()) {
      for (const ReduceOp op : all_ops()) {
        const auto root = static_cast<int>(++seed % world.hosts.size());
        world.run(world.call(pattern, type, 1501, op, root),
                  {.seed = seed, .late_factor = seed % 4 == 0});
      }
    }
  }
}

venturiConfig_t deterministic_config() {
  venturiConfig_t config = test_config();
  config.deterministic = 1;
  return config;
}

template <class Run>
void check_reference_against(const Seat& world, std::span<const ElementType> types, ReduceOp op,
                             Run run) {
  for (const Pattern pattern : all_patterns()) {
    for (const ElementType type : types) {
      const Trial trial(world, world.call(pattern, type, 3001, op, world.ranks / 2),
                        {.summable = true});
      run(trial);
      trial.check();
    }
  }
}

}  // namespace

TEST_CASE("every operation gives the reference's bits, in place or not", "[any]") {
  check_all_operations(World::shared());
}

TEST_CASE("every reduction gives the reference's bits for every type and operator", "[any]") {
  check_all_reductions(World::shared());
}

TEST_CASE("seeded sequences of mixed operations agree with the reference", "[any]") {
  run_random_sequence(World::shared(), 1, 56);
}

TEST_CASE("the same holds in two levels, on even, interleaved and uneven placements", "[placed]") {
  const int rank = World::own_rank();
  const int host =
      GENERATE_COPY(2 * rank / World::rank_count(), 9 - rank % 3, rank == 1 ? 0 : 1 + rank / 5);
  const ScopedVariable placement("VENTURI_HOSTID", std::to_string(host).c_str());
  const World world(deterministic_config());
  check_all_operations(world);
  check_all_reductions(world);
  run_random_sequence(world, world.hosts.back() % 1000, 42);
  CHECK(world.stats().stagingBytes <= 128 * mib);
}

TEST_CASE("the same holds with checksums, which forwarded frames keep", "[verify]") {
  venturiConfig_t config = deterministic_config();
  config.verify = 1;
  const World world(config);
  check_all_operations(world);
  run_random_sequence(world, 2, 42);
}

TEST_CASE("min and max pass over a NaN on whichever rank it is", "[any]") {
  const World& world = World::shared();
  const std::array<double, 4> values = {1, std::nan(""), 3, 4};
  std::vector<Bytes> inputs(world.hosts.size(), Bytes(2 * values.size()));
  for (size_t rank = 0; rank < inputs.size(); ++rank) {
    for (size_t i = 0; i < values.size(); ++i) {
      support::set_element(
          ElementType::bf16, inputs[rank], i,
          support::float_bits(ElementType::bf16, values.at((rank + i) % values.size())));
    }
  }
  for (const ReduceOp op : {ReduceOp::min, ReduceOp::max})
    world.check_allreduce(ElementType::bf16, op, inputs);
}

TEST_CASE("an average need not fit as a sum, at any level", "[placed]") {
  const ScopedVariable placement("VENTURI_HOSTID", World::own_rank() < 2 ? "one" : "other");
  const World world(deterministic_config());
  const auto type = ElementType::f16;
  for (const Pattern pattern : {Pattern::allreduce, Pattern::reduce}) {
    Bytes input(2);
    support::set_element(type, input, 0, support::float_bits(type, 60000));
    const Buffer buffer(world.space, input);
    support::call_venturi(world.call(pattern, type, 1, ReduceOp::avg), world.rank,
                          {buffer.data(), buffer.data()}, world.comm);
    CHECK(std::abs(support::float_value(type, support::element_at(type, buffer.read(), 0)) -
                   60000) <= 96);
  }
}

TEST_CASE("the reference agrees with MPI on exactly summable data", "[any]") {
  Seat world;
  world.space = MemorySpace::host;
  const std::array types = {ElementType::f32, ElementType::f64, ElementType::i32};
  for (const ReduceOp op : {ReduceOp::sum, ReduceOp::prod, ReduceOp::max, ReduceOp::min}) {
    check_reference_against(world, types, op, [&](const Trial& trial) {
      support::call_mpi(trial.call(), world.rank, trial.buffers(), MPI_COMM_WORLD);
    });
  }
}

#if VENTURI_WITH_NCCL
TEST_CASE("the reference agrees with NCCL on exactly summable data", "[cuda-nccl]") {
  const World& world = World::shared();
  MpiCommunicator ranks(MPI_COMM_WORLD, 60);
  const auto theirs = support::make_stock_nccl(ranks);
  const std::array types = {ElementType::bf16, ElementType::f16, ElementType::f32, ElementType::i8,
                            ElementType::u64};
  for (const ReduceOp op : all_ops()) {
    // NCCL multiplies by the rounded inverse of the number of ranks.
    if (op == ReduceOp::avg && !std::has_single_bit(world.hosts.size())) continue;
    check_reference_against(world, types, op, [&](const Trial& trial) {
      support::call_nccl(trial.call(), world.rank, trial.buffers(), theirs.get());
    });
  }
}
#endif

}  // namespace venturi::test
