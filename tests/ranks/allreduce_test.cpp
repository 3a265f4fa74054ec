#include <random>

#include "tests/ranks/world.hpp"

namespace venturi::test {

TEST_CASE("allreduce gives the reference's bits for every type and operator", "[any]") {
  const World& world = World::shared();
  for (const ElementType type : all_types()) {
    const auto inputs = world.inputs(type, 70 * kib / element_bytes(type) + 1);
    for (const ReduceOp op : all_ops())
      world.check_allreduce(type, op, inputs, op == ReduceOp::avg);
  }
}

TEST_CASE("allreduce takes counts below, and not divisible by, the number of ranks",
          "[any][counts]") {
  const World& world = World::shared();
  for (const size_t count : {0, 1, 2, 3, 7, 31, 32, 33, 97, 257}) {
    world.check_allreduce(ElementType::f32, ReduceOp::sum, world.inputs(ElementType::f32, count));
  }
}

TEST_CASE("allreduce is exact at seeded sizes and alignments, in place or not", "[any]") {
  const World& world = World::shared();
  std::mt19937_64 random(1);
  for (u64 trial = 0; trial < 16; ++trial) {
    const ElementType type = float_types()[trial % 6];
    const size_t count = random() % (size_t{1} << (4 + trial)) / element_bytes(type);
    const size_t misalignment = (random() + static_cast<u64>(world.rank)) % 8 * element_bytes(type);
    world.check_allreduce(type, ReduceOp::sum, world.inputs(type, count, trial), trial % 2 == 0,
                          misalignment);
  }
}

TEST_CASE("order-sensitive sums have the same bits whatever the codec and the chunks", "[any]") {
  venturiConfig_t config = test_config();
  config.codec = "none";
  config.chunkBytes = 0;
  const World plain(config);
  // 65504 + 0.001 loses bits even in f32, so the order of the ranks shows in the result.
  constexpr size_t count = 200000;
  const std::array<u16, 3> values = {0x7BFF, 0x1419, 0xFBFF};
  std::vector<Bytes> inputs(static_cast<size_t>(plain.ranks), Bytes(2 * count));
  for (size_t rank = 0; rank < inputs.size(); ++rank) {
    for (size_t i = 0; i < count; ++i) store(&inputs[rank][2 * i], values.at((rank + i) % 3));
  }
  plain.check_allreduce(ElementType::f16, ReduceOp::sum, inputs);
  World::shared().check_allreduce(ElementType::f16, ReduceOp::sum, inputs);
  CHECK(plain.stats().wireBytes >= plain.stats().rawBytes);
}

TEST_CASE("one group runs operations of two communicators, in any order on each rank", "[any]") {
  const World second;
  const std::array<const World*, 2> worlds = {&World::shared(), &second};
  constexpr ElementType type = ElementType::bf16;
  constexpr size_t count = 150001;
  std::vector<Guarded> buffers;
  buffers.reserve(4);
  for (u64 call = 0; call < 4; ++call) {
    buffers.emplace_back(second.space, second.inputs(type, count, call).at(second.rank));
  }
  CHECK_OK(venturiGroupStart());
  for (size_t turn = 0; turn < 4; ++turn) {
    const size_t call = turn ^ static_cast<size_t>(second.rank % 2);
    CHECK_OK(venturiAllReduce(buffers[call].data(), buffers[call].data(), count, c_type(type),
                              venturiSum, worlds.at(call % 2)->comm, nullptr));
  }
  CHECK_OK(venturiGroupEnd());
  for (u64 call = 0; call < 4; ++call) {
    const Bytes sum = support::reference_reduce({type, ReduceOp::sum, {}, second.hosts},
                                                second.inputs(type, count, call));
    CHECK(difference(buffers[call].read(), sum) == "");
  }
}

}  // namespace venturi::test
