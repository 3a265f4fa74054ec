#include "comm/plans.hpp"

#include <numeric>

#include "tests/harness/harness.hpp"
#include "tests/pipeline/simulator.hpp"

namespace venturi::test {
namespace {

using Programs = std::vector<std::vector<Plan>>;

Operation operation(OperationKind kind, u64 bytes, int peer = every_rank) {
  return {.signature = {.count = bytes, .kind = kind, .type = ElementType::u8}, .peer = peer};
}

Operation send(u64 bytes, int peer) { return operation(OperationKind::send, bytes, peer); }
Operation recv(u64 bytes, int peer) { return operation(OperationKind::recv, bytes, peer); }
Operation allreduce(u64 bytes) { return operation(OperationKind::allreduce, bytes); }

Plan plan(int rank, int ranks, const std::vector<Operation>& group) {
  return plan_group(rank, ranks, group);
}

/// The bytes from the start of an operation's output that hold these ranks' inputs, each in place.
u64 bytes_holding(const Simulation::Memory& memory, size_t index, const std::vector<int>& ranks) {
  u64 covered = 0;
  for (auto at = memory.find({index, 0}); at != memory.end(); at = memory.find({index, covered})) {
    if (at->second.ranks != ranks || at->second.offset != covered || at->second.encodings > 2)
      break;
    covered += at->second.bytes;
  }
  return covered;
}

std::vector<int> ranks_up_to(int ranks) {
  std::vector<int> all(static_cast<size_t>(ranks));
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace

TEST_CASE("allreduce reduces each chunk in rank order, in place too", "[plans]") {
  const int ranks = GENERATE(1, 2, 3, 5, 8, 13, 64);
  const u64 bytes = GENERATE(0, 1, 129, 1000, 20001);
  const size_t slots = GENERATE(1, 4);
  CAPTURE(ranks, bytes, slots);
  Programs programs;
  for (const int rank : ranks_up_to(ranks))
    programs.push_back({plan(rank, ranks, {allreduce(bytes)})});
  const Simulation run = simulate(programs, {.slots = slots, .in_place = true, .seed = bytes});
  REQUIRE(run.fault == "");
  for (const auto& memory : run.outputs)
    CHECK(bytes_holding(memory, 0, ranks_up_to(ranks)) == bytes);
}

TEST_CASE("no rank of an allreduce sends more than on a ring", "[plans]") {
  const int ranks = GENERATE(2, 3, 8, 128);
  constexpr u64 bytes = 256 * mib;
  Programs programs;
  for (const int rank : ranks_up_to(ranks))
    programs.push_back({plan(rank, ranks, {allreduce(bytes)})});
  const Simulation run = simulate(programs, {.chunk_bytes = 4 * mib});
  REQUIRE(run.fault == "");
  std::map<int, u64> sent;
  for (const auto& [ends, link_bytes] : run.link_bytes) sent[ends.first] += link_bytes;
  const double on_a_ring = 2.0 * bytes * (ranks - 1) / ranks;
  for (const int rank : ranks_up_to(ranks)) {
    CHECK(static_cast<double>(sent[rank]) <= 1.001 * on_a_ring);
  }
}

TEST_CASE("a group of mixed operations completes in any order of its lanes", "[plans]") {
  const int ranks = GENERATE(2, 3, 7);
  const u64 seed = GENERATE(range(0, 5));
  Programs programs;
  for (const int rank : ranks_up_to(ranks)) {
    const int right = (rank + 1) % ranks;
    const int left = (rank + ranks - 1) % ranks;
    programs.push_back({plan(rank, ranks,
                             {recv(3000, left), allreduce(5000), send(3000, right),
                              recv(700, right), allreduce(100), send(700, left)})});
  }
  const Simulation run = simulate(programs, {.seed = seed});
  REQUIRE(run.fault == "");
  for (const int rank : ranks_up_to(ranks)) {
    const auto& memory = run.outputs[static_cast<size_t>(rank)];
    CHECK(bytes_holding(memory, 0, {(rank + ranks - 1) % ranks}) == 3000);
    CHECK(bytes_holding(memory, 1, ranks_up_to(ranks)) == 5000);
    CHECK(bytes_holding(memory, 3, {(rank + 1) % ranks}) == 700);
    CHECK(bytes_holding(memory, 4, ranks_up_to(ranks)) == 100);
  }
}

TEST_CASE("a grouped send and receive meet ungrouped ones in either order", "[plans]") {
  const Plan grouped = plan(0, 2, {send(9000, 1), recv(9000, 1)});
  const Plan sends = plan(1, 2, {send(9000, 0)});
  const Plan receives = plan(1, 2, {recv(9000, 0)});
  CHECK(simulate({{grouped}, {sends, receives}}, {}).fault == "");
  CHECK(simulate({{grouped}, {receives, sends}}, {}).fault == "");
}

TEST_CASE("the simulator finds what it is for", "[plans]") {
  const Programs both_send_first = {{plan(0, 2, {send(9000, 1)}), plan(0, 2, {recv(9000, 1)})},
                                    {plan(1, 2, {send(9000, 0)}), plan(1, 2, {recv(9000, 0)})}};
  CHECK_THAT(simulate(both_send_first, {}).fault, mentions("deadlock"));
  CHECK_THAT(simulate({{plan(0, 2, {send(100, 1)})}, {plan(1, 2, {recv(99, 0)})}}, {}).fault,
             mentions("disagree"));
  Plan shift;
  shift.add({}, {1024, {Port::input(0)}, {Port::output(256)}});
  CHECK(simulate({{shift}}, {}).fault == "");
  CHECK_THAT(simulate({{shift}}, {.in_place = true}).fault, mentions("overwrote"));
}

}  // namespace venturi::test
