// The benchmark's checks fail for a transport or a codec that hands on old data.
#include <deque>

#include "tests/harness/harness.hpp"
#include "tools/bench/codec_runs.hpp"
#include "tools/bench/contender.hpp"

namespace venturi::test {
namespace {

using namespace bench;

/// For one rank. Each call delivers the input of the one `lag` before it, once there is one.
class LaggingTransport final : public Transport {
 public:
  explicit LaggingTransport(size_t lag) : lag_(lag) {}

  [[nodiscard]] std::string name() const override { return "lagging"; }
  [[nodiscard]] std::string description() const override { return name(); }

  void run(const support::Call& call, const support::Buffers& buffers) override {
    slots_.emplace_back(buffers.input, buffers.input + call.bytes());
    std::ranges::copy(slots_.size() > lag_ ? slots_.front() : slots_.back(), buffers.output);
    if (slots_.size() > lag_) slots_.pop_front();
  }

 private:
  size_t lag_;
  std::deque<Bytes> slots_;
};

/// Of the jobs that encode, or else of those that decode, it does only the first so many.
class TiringWorkbench final : public Workbench {
 public:
  TiringWorkbench(bool of_encoding, int jobs) : of_encoding_(of_encoding), jobs_(jobs) {}

  void run(const codec::Job& job) override {
    if ((job.work.frame != nullptr) != of_encoding_ || jobs_-- > 0) Workbench::run(job);
  }

 private:
  bool of_encoding_;
  int jobs_;
};

Sample sample_of(size_t count) {
  return {.type = ElementType::f32, .bytes = support::tensor_like(ElementType::f32, count, 1)};
}

}  // namespace

TEST_CASE("a stale slot is a wrong result") {
  const World world(1);
  Workbench workbench;
  for (const size_t count : {2, 1024, 262144, 100003}) {
    for (const auto pattern : {support::Pattern::allgather, support::Pattern::allreduce}) {
      for (const size_t lag : {0, 1, 3}) {
        // A run has many calls, except for a reduction in place.
        const bool in_place = pattern == support::Pattern::allreduce;
        const Settings settings{.pattern = pattern, .sizes = {20000}, .in_place = in_place};
        const Sample sample = sample_of(count);
        Workload workload(settings, sample, world, workbench);
        workload.place({0});
        LaggingTransport transport(lag);
        Contender contender(settings, workload, workbench, transport,
                            call_of(settings, sample.type, 1, 20000), Check::as_ours);
        take_turns({&contender});
        CAPTURE(count, in_place, lag);
        CHECK((contender.wrong() > 0) == (lag > 0));
      }
    }
  }
  World::finalize();
}

TEST_CASE("so is a frame or an output of the run before") {
  const Sample sample = sample_of(100003);
  const auto wrong = [&](bool of_encoding, int jobs) {
    TiringWorkbench workbench(of_encoding, jobs);
    return measure_codec(workbench, sample, Codec::none, 64 * kib, 1, 2).wrong;
  };
  // Three runs follow the two encodings that find the frames' sizes.
  CHECK(wrong(true, 5) == 0);
  CHECK(wrong(true, 4) > 0);
  CHECK(wrong(false, 3) == 0);
  CHECK(wrong(false, 2) > 0);
}

}  // namespace venturi::test
