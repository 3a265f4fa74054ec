// The trial's reasoning on modelled links, its cache, and the option that pins its verdict.
#include <unistd.h>

#include <fstream>
#include <random>
#include <utility>

#include "base/error.hpp"
#include "comm/routing/trial/cache.hpp"
#include "comm/routing/trial/search.hpp"
#include "tests/harness/harness.hpp"

namespace venturi::test {
namespace {

using enum OperationKind;

constexpr std::array verdict_kinds = {allreduce, reducescatter, allgather, broadcast, reduce, send};

/// A call takes its latency, and its bytes at a rate in GB/s.
struct Path {
  double latency;
  double tensor_rate;
  double noise_rate = tensor_rate;
};

class Model final : public Stopwatch {
 public:
  Model(Path stock, Path ours, u64 seed) : paths_{stock, ours}, random_(seed) {}

  double time(Side side, Sample sample, OperationKind kind, u64 bytes, size_t repeats) override {
    const Path& path = paths_.at(static_cast<size_t>(side));
    const double rate = sample == Sample::tensor ? path.tensor_rate : path.noise_rate;
    const bool is_slowed = side == Side::ours && kind == slow_kind;
    const double moved = static_cast<double>(bytes) * (kind == allreduce || is_slowed ? 2 : 1);
    const double latency =
        path.latency + (side == Side::ours && kind == broadcast ? chain_seconds : 0);
    const double jitter = std::uniform_real_distribution(1.0, 1.05)(random_);
    double seconds = static_cast<double>(repeats) * (latency + moved / rate / 1e9) * jitter;
    if (calls_++ == hiccup_at) seconds += 0.01;
    const bool has_paused = std::exchange(last_sample_, sample) != sample;
    if (has_paused) seconds = std::max(seconds - burst_seconds, seconds / 4);
    elapsed_ += seconds;
    return seconds;
  }

  void compare(u64 /*bytes*/) override {
    ++comparisons;
    last_sample_.reset();
  }

  [[nodiscard]] double elapsed() const override { return elapsed_; }

  std::string verdict(int ranks = 2) {
    const TrialPlan plan{ranks, verdict_kinds, 64 * kib, 1.5};
    return to_text(find_verdict(*this, plan, find_pace(*this, plan)).verdict);
  }

  size_t comparisons = 0;
  int hiccup_at = -1;
  std::optional<OperationKind> slow_kind;
  double chain_seconds = 0;  ///< What its hops add to a broadcast of ours.
  double burst_seconds = 0;  ///< What a shaper's full bucket saves the first call after a pause.

 private:
  std::array<Path, 2> paths_;
  std::mt19937_64 random_;
  double elapsed_ = 0;
  int calls_ = 0;
  std::optional<Sample> last_sample_;
};

struct OwnCache {
  std::filesystem::path base = [] {
    static int made = 0;
    return std::filesystem::temp_directory_path() / concat("venturi-cache-", getpid(), '-', ++made);
  }();
  ScopedVariable variable{"XDG_CACHE_HOME", base.c_str()};

  ~OwnCache() { std::filesystem::remove_all(base); }
};

}  // namespace

TEST_CASE("a trial takes the sizes that gain, whatever the jitter and a hiccup", "[comm]") {
  const Path ethernet{20e-6, 1.25};
  for (int seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    const auto verdict = [&](Path stock, Path ours) {
      Model model(stock, ours, static_cast<u64>(seed));
      model.hiccup_at = seed;
      return model.verdict();
    };
    CHECK(verdict(ethernet, {20e-6, 1.84, 1.25}) == "64K");
    CHECK(verdict(ethernet, {20e-6, 0.19, 0.125}) == "never");
    CHECK(verdict({10e-6, 400}, {25e-6, 200}) == "never");
    // Faster on tensors, but too slow on data that does not shrink.
    CHECK(verdict(ethernet, {20e-6, 1.5, 1.0}) == "never");
    CHECK(verdict(ethernet, {20e-6, 1.27, 1.25}) == "never");
  }
  CHECK(Model(ethernet, {48e-6, 1.84, 1.25}, 1).verdict() == "all=1M,allreduce=256K");
}

TEST_CASE("a shaper's burst decides nothing in a trial", "[comm]") {
  for (const auto& [ours, verdict] :
       {std::pair{Path{20e-6, 1.84, 1.25}, "64K"}, {Path{20e-6, 1.25}, "never"}}) {
    Model model({20e-6, 1.25}, ours, 1);
    model.burst_seconds = 0.0016;
    CHECK(model.verdict() == verdict);
  }
}

TEST_CASE("sends among many ranks are taken only if an all-gather gains too", "[comm]") {
  const auto verdict = [](int ranks) {
    Model model({20e-6, 1.25}, {20e-6, 1.84, 1.25}, 1);
    model.slow_kind = allgather;
    return model.verdict(ranks);
  };
  CHECK(verdict(4) == "all=64K,allgather=never,send=never");
  CHECK(verdict(2) == "all=64K,allgather=never");
}

TEST_CASE("among many ranks, latency neither hides a gain nor feigns one", "[comm]") {
  for (u64 seed = 0; seed < 50; ++seed) {
    CAPTURE(seed);
    Model slow({0.3e-3, 0.085}, {1.8e-3, 0.126, 0.085}, seed);
    slow.hiccup_at = static_cast<int>(seed);
    CHECK(std::ranges::max(parse_verdict("", slow.verdict(16)).from_bytes) <= 16 * mib);
    CHECK(Model({1.5e-3, 1.6}, {0.6e-3, 1.3}, seed).verdict(16) == "never");
  }
}

TEST_CASE("a chain's latency does not lose it the large messages", "[comm]") {
  for (u64 seed = 0; seed < 50; ++seed) {
    CAPTURE(seed);
    Model model({0.3e-3, 0.085}, {0.5e-3, 0.126, 0.085}, seed);
    model.chain_seconds = 2.8e-3;
    CHECK(std::ranges::max(parse_verdict("", model.verdict(16)).from_bytes) <= 16 * mib);
    CHECK(model.elapsed() < 0.5);
  }
}

TEST_CASE("a trial compares each kind, and keeps within its time", "[comm]") {
  for (const int ranks : {2, 16}) {
    Model model({20e-6, 1.25}, {20e-6, 1.84, 1.25}, 1);
    CHECK(model.verdict(ranks) == (ranks == 2 ? "64K" : "1M"));
    CHECK(model.comparisons == verdict_kinds.size());
    CHECK(model.elapsed() < 0.4);
  }
}

TEST_CASE("a verdict is read as users type it, and as it is printed", "[comm]") {
  const auto clean = [](const char* text) { return to_text(parse_verdict("V", text)); };
  CHECK(clean(" Never ") == "never");
  CHECK(clean("1MiB") == "1M");
  CHECK(clean("Send = 64kb, ALL=1m,") == "all=1M,send=64K");
  CHECK(clean("allreduce=1000") == "all=never,allreduce=1000");
  CHECK_THROWS_WITH(clean("alltoall=1M"), mentions("alltoall") && mentions("send"));
  CHECK_THROWS_WITH(clean("send=1M,send=2M"), mentions("give send one size"));
  CHECK_THROWS_WITH(clean("all=1M,send"), mentions("give send one size"));
  CHECK_THROWS_WITH(clean("often"), mentions("V has 'often'") && mentions("never"));
  std::mt19937_64 random(1);
  for (int turn = 0; turn < 500; ++turn) {
    Verdict verdict;
    for (u64& bytes : verdict.from_bytes)
      bytes = random() % 3 == 0 ? Verdict::never : random() % 5 << random() % 30;
    CHECK(parse_verdict("", to_text(verdict)) == verdict);
  }
}

TEST_CASE("the first finding stays, and a damaged one counts as absent", "[comm]") {
  const Finding first{.verdict = Verdict::from(mib)};
  const Finding second{.verdict = Verdict::from(kib)};
  std::string bytes;
  {
    const OwnCache cache;
    CHECK_FALSE(recall_finding(7));
    CHECK(keep_finding(7, first));
    CHECK(keep_finding(7, second));
    CHECK(recall_finding(7).value().verdict == first.verdict);
    REQUIRE(kept_findings().size() == 1);
    CHECK(kept_findings().front().verdict == first.verdict);
    std::ifstream file(cache_folder() / "7.verdict");
    bytes.assign(std::istreambuf_iterator(file), {});
  }
  const auto recalled_from = [&](const std::string& content, u64 key) {
    const OwnCache cache;
    std::filesystem::create_directories(cache_folder());
    std::ofstream(cache_folder() / concat(key, ".verdict")) << content;
    const std::optional<Finding> found = recall_finding(key);
    CHECK(keep_finding(key, second));
    CHECK(kept_findings().at(0).verdict == found.value_or(second).verdict);
    return found.has_value();
  };
  CHECK(recalled_from(bytes, 7));
  CHECK_FALSE(recalled_from(bytes, 8));
  CHECK_FALSE(recalled_from("", 7));
  CHECK_FALSE(recalled_from(bytes + "more", 7));
  for (size_t at = 0; at < bytes.size(); at += 7) {
    std::string damaged = bytes;
    damaged[at] = static_cast<char>(damaged[at] ^ 1);
    CHECK_FALSE(recalled_from(damaged, 7));
  }
}

TEST_CASE("without a cache that can be written, the process still remembers", "[comm]") {
  const OwnCache cache;
  std::ofstream(cache.base) << "a file, where the folder would be";
  CHECK_FALSE(keep_finding(7, {.verdict = Verdict::from(mib)}));
  CHECK(recall_finding(7).value().verdict == Verdict::from(mib));
  CHECK(kept_findings().empty());
}

}  // namespace venturi::test
