// The lanes under an engine that behaves as a GPU's may: its steps run late and in any order, and
// at times it has none free. One thread drives all the ranks, so a seed gives the same run each
// time.
#include <future>
#include <list>

#include "base/error.hpp"
#include "comm/bootstrap/rendezvous.hpp"
#include "comm/calls/plans.hpp"
#include "pipeline/engine/polled/executor.hpp"
#include "tests/harness/harness.hpp"
#include "tests/pipeline/operations.hpp"

namespace venturi::test {
namespace {

using engine::Progress;
using engine::Step;
using support::Call;
using Hosts = std::vector<u64>;
using Random = std::mt19937_64;

constexpr size_t chunk_bytes = 8 * kib;

class LateEngine final : public engine::Worker {
 public:
  LateEngine(Timeline& timeline, u64 seed) : Worker(timeline), random_(seed) {}

  Step* acquire(const engine::FlatStage& stage) override {
    return random_() % 4 == 0 ? nullptr : Worker::acquire(stage);
  }
  void submit(Step& step) override { waiting_.push_back(&step); }
  bool is_done(Step& step) override { return std::ranges::count(waiting_, &step) == 0; }

  void run_any_step() {
    if (waiting_.empty()) return;
    const auto chosen = waiting_.begin() + static_cast<ptrdiff_t>(random_() % waiting_.size());
    overtakes += chosen != waiting_.begin() ? 1 : 0;
    Worker::submit(**chosen);
    waiting_.erase(chosen);
  }

  [[nodiscard]] bool is_idle() const { return waiting_.empty(); }

  size_t overtakes = 0;

 private:
  Random random_;
  std::vector<Step*> waiting_;
};

/// One rank on the shm link, whatever host it counts as.
struct Rank {
  Rank(const UniqueId& id, int rank, const Topology& topology, u64 seed) {
    const Geometry geometry =
        fit_geometry({.rank = rank, .ranks = topology.ranks(), .loops = topology.loops()},
                     chunk_bytes, 0, [](const Geometry&) { return size_t{0}; });
    const std::vector routes(static_cast<size_t>(topology.ranks()), Route{LinkKind::shm});
    const auto bootstrap = join_rendezvous(id, rank, topology.ranks(), 60);
    connections = std::make_unique<engine::Connections>(geometry, Options{}, routes,
                                                        TransportSettings{*bootstrap, timeline});
    auto late = std::make_unique<LateEngine>(timeline, seed + static_cast<u64>(rank));
    engine = late.get();
    executor = std::make_unique<engine::PolledExecutor>(*connections, std::move(late));
  }

  Timeline timeline;
  LateEngine* engine;
  std::unique_ptr<engine::Connections> connections;
  std::unique_ptr<engine::PolledExecutor> executor;
  std::list<Batch> batches;  ///< The first is running.
};

using Ranks = std::vector<std::unique_ptr<Rank>>;

Ranks connect(const Topology& topology, u64 seed) {
  const ScopedVariable interface("NCCL_SOCKET_IFNAME", "lo");
  const UniqueId id = open_rendezvous();
  std::vector<std::future<std::unique_ptr<Rank>>> threads(static_cast<size_t>(topology.ranks()));
  for (int rank = 0; rank < topology.ranks(); ++rank) {
    threads.at(rank) = std::async(
        std::launch::async, [&, rank] { return std::make_unique<Rank>(id, rank, topology, seed); });
  }
  Ranks ranks;
  for (auto& thread : threads) ranks.push_back(thread.get());
  return ranks;
}

/// A call with every rank's buffers. In place, the input is a part of the output's.
struct Exercise {
  Exercise(support::Pattern pattern, int ranks, Random& random) {
    constexpr std::array types = {ElementType::bf16, ElementType::f32, ElementType::i64,
                                  ElementType::u8};
    call = {pattern, ranks, 0, types.at(random() % types.size())};
    // From nothing to more than a ring holds.
    call.count = random() % (random() % 4 == 0 ? 3 : 7 * chunk_bytes / element_bytes(call.type));
    call.op = all_ops().at(random() % all_ops().size());
    call.root = static_cast<int>(random() % static_cast<u64>(ranks));
    call.factors = varied_factors(call.type, static_cast<size_t>(ranks));
    in_place = call.can_be_in_place() && random() % 2 == 0;
    for (int rank = 0; rank < ranks; ++rank) {
      const support::Layout at = call.layout(rank, in_place);
      inputs.push_back(varied_data(call.type, at.input_bytes / element_bytes(call.type), random()));
      outputs.emplace_back(std::max(at.input_bytes, at.output_bytes), 0xA5);
      if (in_place) std::ranges::copy(inputs.back(), outputs.back().data() + at.input_offset);
    }
  }

  support::Buffers buffers(int rank) {
    const support::Layout at = call.layout(rank, in_place);
    return {(in_place ? outputs : inputs).at(rank).data() + at.input_offset,
            outputs.at(rank).data() + at.output_offset};
  }

  void check(const Topology& topology) {
    std::vector<u64> islands(inputs.size());
    for (int rank = 0; rank < call.ranks; ++rank) islands.at(rank) = topology.path_of(rank);
    for (int rank = 0; rank < call.ranks; ++rank) {
      CAPTURE(name_of(call.pattern), call.count, name_of(call.type), in_place, rank);
      const u8* output = buffers(rank).output;
      REQUIRE(difference({output, output + call.layout(rank).output_bytes},
                         call.reference(rank, inputs, {}, islands)) == "");
    }
  }

  Call call;
  bool in_place;
  std::vector<Bytes> inputs;
  std::vector<Bytes> outputs;
};

/// Each rank ends its groups where it likes.
std::list<Batch> batches_of(std::vector<Exercise>& exercises, int rank, const Topology& topology,
                            Random& random) {
  std::list<Batch> batches;
  for (Exercise& exercise : exercises) {
    if (batches.empty() || random() % 2 == 0) batches.emplace_back();
    add_operations(exercise.call, rank, exercise.buffers(rank), batches.back().operations);
  }
  for (Batch& batch : batches)
    batch.plan =
        plan_group(rank, topology, batch.operations, {.joins_all_pairs = topology.levels() < 3});
  return batches;
}

/// Returns whether the rank's batch is over, and then begins its next.
bool poll(Rank& rank) {
  if (rank.batches.empty() || rank.executor->poll() != Progress::done) return false;
  if (!rank.engine->is_idle()) FAIL("a batch was over before its steps");
  rank.batches.pop_front();
  if (!rank.batches.empty()) rank.executor->begin(rank.batches.front());
  return true;
}

/// In spells, during which one rank has the thread, and its engine keeps a pace of its own.
void run_batches(Ranks& ranks, Random& random) {
  constexpr size_t spells_of_a_deadlock = 100000;
  const auto is_busy = [](const auto& rank) { return !rank->batches.empty(); };
  for (auto& rank : ranks) rank->executor->begin(rank->batches.front());
  for (size_t spells = 0; std::ranges::any_of(ranks, is_busy); ++spells) {
    if (spells == spells_of_a_deadlock) FAIL("the lanes wait for each other");
    Rank& rank = *ranks[random() % ranks.size()];
    const u64 pace = random() % 4;
    for (u64 polls = random() % 12; polls > 0; --polls) {
      if (poll(rank)) spells = 0;
      if (random() % 4 < pace) rank.engine->run_any_step();
    }
  }
}

}  // namespace

TEST_CASE("every operation is exact when steps finish late and out of order", "[lanes]") {
  const Hosts hosts = GENERATE(Hosts{0, 0}, Hosts{0, 0, 0}, Hosts{0, 0, 1, 1}, Hosts{0, 1, 0, 2, 1},
                               Hosts{0, 0, 0, 0, 0, 1, 1});
  // The largest job also has sockets and switches.
  std::vector<Whereabouts> places;
  places.reserve(hosts.size());
  for (size_t rank = 0; rank < hosts.size(); ++rank)
    places.push_back(
        {hosts[rank],
         {hosts[rank], hosts.size() > 5 ? rank / 3 : 0, hosts.size() > 5 ? rank / 2 : 0}});
  const Topology topology(places);
  for (u64 seed = 0; seed < trials(3, 40); ++seed) {
    CAPTURE(hosts, seed);
    Random random(seed << 8 | hosts.size());
    Ranks ranks = connect(topology, random());
    std::vector<Exercise> exercises;
    exercises.reserve(2 * support::pattern_names.size());
    for (size_t i = 0; i < 2 * support::pattern_names.size(); ++i)
      exercises.emplace_back(static_cast<support::Pattern>(i / 2), topology.ranks(), random);
    std::ranges::shuffle(exercises, random);
    for (int rank = 0; rank < topology.ranks(); ++rank)
      ranks.at(rank)->batches = batches_of(exercises, rank, topology, random);
    run_batches(ranks, random);
    for (Exercise& exercise : exercises) exercise.check(topology);
    for (const auto& rank : ranks) CHECK(rank->engine->overtakes > 0);
  }
}

}  // namespace venturi::test
