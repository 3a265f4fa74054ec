// Choices that no machine of the tests can lead to.
#include "dropin/mpi/choice.hpp"
#include "dropin/mpi/cuda_awareness.hpp"
#include "tests/harness/catch.hpp"

namespace venturi::test {

using namespace dropin;

TEST_CASE("ranks vote only on calls that a verdict could take", "[choice]") {
  using enum OperationKind;
  Circumstances job(std::vector<Member>{{.host = 0, .has_gpu = true}, {.host = 1}});
  job.set_verdict(false, parse_verdict("", "allreduce=1M"));
  CHECK(job.outcome(allreduce, false, mib - 1) == Outcome::small);
  CHECK(job.outcome(allreduce, false, mib) == Outcome::compressed);
  CHECK(job.outcome(broadcast, false) == Outcome::slower);
  CHECK(job.best_outcome(broadcast) == Outcome::compressed);
  job.set_verdict(true, Verdict::from(Verdict::never));
  CHECK(job.best_outcome(broadcast) == Outcome::slower);
  CHECK(job.best_outcome(allreduce, kib) == Outcome::small);
}

TEST_CASE("votes in vain become rare, and resume with a call that is taken", "[choice]") {
  for (int period = 1; period < 40; ++period) {
    CAPTURE(period);
    VoteThrottle throttle;
    int votes = 0;
    for (int call = 0; call < 10000; ++call) {
      if (!throttle.skips()) ++votes, throttle.note(false);
    }
    CHECK(votes < 200);
    int taken = 0;
    for (int call = 1; call <= 20000; ++call) {
      if (throttle.skips()) continue;
      throttle.note(call % period == 0);
      taken += call % period == 0 ? 1 : 0;
    }
    CHECK(taken > (period <= 16 ? 15000 / period : 0));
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
