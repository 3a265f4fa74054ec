// Choices that no machine of the tests can lead to.
#include "comm/dropin/mpi/choice.hpp"
#include "comm/dropin/mpi/cuda_awareness.hpp"
#include "tests/harness/catch.hpp"

namespace venturi::test {

using namespace dropin;

TEST_CASE("an allreduce with more operands than the GPU takes is forwarded", "[choice]") {
  const auto job = [](size_t hosts, size_t ranks_each) {
    std::vector<Member> members(hosts * ranks_each, {.insists = true, .has_gpu = true});
    for (size_t rank = 0; rank < members.size(); ++rank) members[rank].host = rank / ranks_each;
    return Circumstances(members);
  };
  using enum OperationKind;
  CHECK(job(224, 1).outcome(allreduce, true) == Outcome::compressed);
  CHECK(job(224, 2).outcome(allreduce, true) == Outcome::compressed);
  for (const Circumstances& wide : {job(225, 1), job(300, 2), job(1, 225), job(2, 225)}) {
    CHECK(wide.outcome(allreduce, true) == Outcome::many_ranks);
    CHECK(wide.outcome(allreduce, false) == Outcome::compressed);
    CHECK(wide.best_outcome(allreduce) == Outcome::compressed);
    CHECK(wide.outcome(reduce, true) == Outcome::compressed);
  }
}

TEST_CASE("each family of MPI is asked about CUDA in the way that it can answer", "[choice]") {
  const auto yes = [] { return 1; };
  const auto no = [] { return 0; };
  const auto asserts = []() -> int { throw std::logic_error("MPICH 3.4 aborts here"); };
  const auto has = [](int kind, int* supported) {
    *supported = kind == 0 ? 1 : 0;
    return 0;
  };
  const auto lacks = [](int /*kind*/, int* supported) { return *supported = 0; };
  CHECK(takes_device_memory({has, asserts}));
  CHECK_FALSE(takes_device_memory({lacks, asserts}));
  CHECK(takes_device_memory({nullptr, yes}));
  CHECK_FALSE(takes_device_memory({nullptr, no}));
  CHECK_FALSE(takes_device_memory({.cuda_support = yes, .is_switched_off = true}));
  CHECK(takes_device_memory({}));
}

}  // namespace venturi::test
