// Ordinary calls on communicators that keep history.
#include <algorithm>
#include <list>
#include <numeric>

#include "tests/harness/collisions.hpp"
#include "tests/harness/kinds.hpp"
#include "tests/ranks/world.hpp"
#if VENTURI_WITH_CUDA
#include "tests/ranks/cuda_cases.hpp"
#endif

namespace venturi::test {
namespace {

constexpr size_t tensor_bytes = 4 * test_chunk_bytes;

venturiConfig_t with_history(size_t bytes) {
  venturiConfig_t config = test_config();
  config.historyBytes = bytes;
  return config;
}

/// One call's inputs on all ranks, which change from one time to the next.
class Tensor {
 public:
  Tensor(const World& world, Pattern pattern, u64 seed, size_t bytes = tensor_bytes,
         const Kind& kind = kind_named("weights"))
      : world_(world),
        kind_(kind),
        call_(world.call(pattern, kind.type, bytes / element_bytes(kind.type), {},
                         static_cast<int>(seed % world.hosts.size()))),
        seed_(1000 * seed) {
    renew();
  }

  void renew() {
    change([&](const Bytes& old) { return kind_.make(old.size(), ++seed_); });
  }
  void step(double share = 0.01) {
    change([&](const Bytes& old) { return stepped(old, kind_.type, share, 2, ++seed_); });
  }
  void collide() {
    change([&](const Bytes& old) { return colliding_with(old, ++seed_); });
  }

  /// A call of it, in buffers of its own.
  class Use {
   public:
    explicit Use(const Tensor& tensor, size_t misalignment = 0)
        : tensor_(tensor),
          input_(tensor.world_.space, tensor.own(), misalignment),
          output_(tensor.world_.space,
                  Bytes(tensor.call_.layout(tensor.world_.rank).output_bytes, 0xEE), misalignment) {
      expect();
    }

    void submit(CUstream_st* stream = nullptr) const {
      const World& world = tensor_.world_;
      support::call_venturi(tensor_.call_, world.rank, {input_.data(), output_.data(), stream},
                            world.comm);
    }

    /// Takes the tensor as it is now.
    void refill() {
      copy_memory(tensor_.world_.space, input_.data(), tensor_.own().data(), tensor_.own().size());
      expect();
    }

    void check() const { CHECK(difference(output_.read(), expected_) == ""); }

   private:
    void expect() {
      expected_ =
          tensor_.call_.reference(tensor_.world_.rank, tensor_.inputs_, tensor_.world_.hosts);
    }

    const Tensor& tensor_;
    Guarded input_;
    Guarded output_;
    Bytes expected_;
  };

  void run() const {
    const Use use(*this);
    use.submit();
    use.check();
  }

 private:
  [[nodiscard]] const Bytes& own() const { return inputs_.at(world_.rank); }

  void change(const std::function<Bytes(const Bytes&)>& next) {
    inputs_.resize(world_.hosts.size());
    for (int rank = 0; rank < world_.ranks; ++rank) {
      Bytes& input = inputs_.at(rank);
      input.resize(call_.layout(rank).input_bytes);
      input = next(input);
    }
  }

  const World& world_;
  const Kind& kind_;
  Call call_;
  u64 seed_;
  std::vector<Bytes> inputs_;
};

std::vector<Pattern> copying_patterns() {
  std::vector<Pattern> patterns = all_patterns();
  std::erase_if(patterns, [](Pattern pattern) { return Call{pattern}.reduces(); });
  return patterns;
}

std::vector<Tensor> tensors_of(const World& world, Pattern pattern, u64 count, u64 seed = 0) {
  std::vector<Tensor> tensors;
  tensors.reserve(count);
  // All have one root.
  for (u64 i = 0; i < count; ++i)
    tensors.emplace_back(world, pattern, (seed + i) * world.hosts.size());
  return tensors;
}

/// Steps and sends the tensors in a new order each time, and `between` after each. Returns the
/// part of the last round that went as deltas.
double delta_share(
    const World& world, std::vector<Tensor>& tensors, int rounds = 6,
    const std::function<void()>& between = [] {}) {
  std::mt19937_64 random(1);
  std::vector<size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  Sent sent{};
  for (int round = 0; round < rounds; ++round) {
    std::ranges::shuffle(order, random);
    sent = world.sent_by([&] {
      for (const size_t index : order) {
        tensors[index].step();
        tensors[index].run();
        between();
      }
    });
  }
  return static_cast<double>(sent.deltas) / static_cast<double>(sent.raw);
}

/// Groups of calls whose data repeats, nearly repeats, collides or is new.
void check_history(const World& world, u64 seed) {
  std::mt19937_64 random(seed);
  std::vector<Tensor> tensors;
  const std::array<size_t, 4> sizes = {tensor_bytes, 40000, tensor_bytes + 1000, 70008};
  const std::array kinds = {"weights", "weights", "gradients", "sorted keys", "log lines"};
  for (const Pattern pattern : copying_patterns()) {
    for (int i = 0; i < 2; ++i) {
      const size_t bytes = sizes.at(random() % sizes.size());
      const Kind& kind = kind_named(kinds.at(random() % kinds.size()));
      tensors.emplace_back(world, pattern, random() % 1000, bytes, kind);
    }
  }
  const Sent sent = world.sent_by([&] {
    for (size_t round = 0; round < trials(40, 400); ++round) {
      std::list<Tensor::Use> uses;
      Tensor* tensor = tensors.data();
      for (size_t left = 1 + random() % 6; left > 0; --left) {
        // Often the same again, whose steps would then run at once on one mirror.
        if (uses.empty() || random() % 2 == 0) tensor = &tensors[random() % tensors.size()];
        const u64 change = random() % 10;
        if (change < 5) tensor->step(change == 0 ? 0.5 : 0.01);
        if (change == 5) tensor->collide();
        if (change == 6 && random() % 3 == 0) tensor->renew();
        uses.emplace_back(*tensor, random() % 4 == 0 ? 8 : 0);
      }
      CHECK_OK(venturiGroupStart());
      for (const Tensor::Use& use : uses) use.submit();
      CHECK_OK(venturiGroupEnd());
      for (const Tensor::Use& use : uses) use.check();
    }
  });
  CHECK(sent.deltas > 0);
}

}  // namespace

TEST_CASE("history changes no bit, whatever the data and the budgets",
          "[device-paced][mixed-history][history]") {
  const size_t budget = GENERATE(64 * mib, 2 * mib);
  venturiConfig_t config = with_history(budget / (1 + static_cast<size_t>(World::own_rank()) % 2));
  config.historyMemory = budget == 2 * mib && World::own_rank() > 0 ? "host" : "device";
  config.verify = budget == 2 * mib ? 1 : -1;
  const World world(config);
  check_history(world, budget);
  CHECK(world.stats().historyBytes <= config.historyBytes);
}

TEST_CASE("history passes through the delegates of hosts", "[placed-history][history]") {
  const ScopedVariable placement("VENTURI_HOSTID", World::own_rank() % 3 == 1 ? "z" : "a");
  const World world(with_history(64 * mib));
  check_history(world, 1);
  std::vector<Tensor> tensors = tensors_of(world, Pattern::allgather, 3);
  CHECK(delta_share(world, tensors) == 1);
}

TEST_CASE("each operation that reduces nothing finds its tensors, of one size and in any order",
          "[device-paced][history]") {
  const World world(with_history(64 * mib));
  for (const Pattern pattern : copying_patterns()) {
    CAPTURE(name_of(pattern));
    std::vector<Tensor> tensors = tensors_of(world, pattern, 4, 10 * static_cast<u64>(pattern));
    CHECK(delta_share(world, tensors) == 1);
    const Sent again = world.sent_by([&] { tensors[0].run(); });
    CHECK(again.wire < again.raw / 100);
  }
}

TEST_CASE("with history for half of the tensors, half go as deltas, whatever else is sent",
          "[device-paced][history]") {
  constexpr size_t count = 16;
  const World world(with_history(count / 2 * tensor_bytes));
  std::vector<Tensor> tensors = tensors_of(world, Pattern::broadcast, count);
  CHECK(delta_share(world, tensors) == 0.5);
  CHECK(world.stats().historyWantedBytes == count * tensor_bytes);
  Tensor activations(world, Pattern::broadcast, 100 * world.hosts.size());
  const auto send_activations = [&] {
    activations.renew();
    activations.run();
  };
  CHECK(delta_share(world, tensors, 3, send_activations) == 0.25);
  CHECK(world.stats().historyWantedBytes == count * tensor_bytes);
}

TEST_CASE("a process's communicators share its history, and give it back however they end",
          "[device-paced][history]") {
  constexpr size_t count = 8;
  const World first(with_history(count * tensor_bytes));
  for (const bool aborts : {false, true, false}) {
    venturiComm_t comm = nullptr;
    CHECK_OK(venturiCommSplit(first.comm, 0, first.rank, &comm, nullptr));
    World split(comm);
    std::vector<Tensor> tensors = tensors_of(split, Pattern::broadcast, count);
    CHECK(delta_share(split, tensors) == 1);
    std::vector<Tensor> same = tensors_of(first, Pattern::broadcast, 2);
    CHECK(delta_share(first, same, 4) == 0);
    CHECK(split.stats().historyBytes == count * tensor_bytes);
    if (aborts) CHECK_OK(venturiCommAbort(std::exchange(split.comm, nullptr)));
  }
  std::vector<Tensor> same = tensors_of(first, Pattern::broadcast, 2);
  CHECK(delta_share(first, same) == 1);
}

TEST_CASE("there is no history by default, or unless every rank has a budget",
          "[device-paced][history]") {
  const ScopedVariable quiet("VENTURI_LOG", "off");
  const size_t budget = GENERATE(size_t{0}, mib);
  const World world(with_history(World::own_rank() == 0 ? 0 : budget));
  std::vector<Tensor> tensors = tensors_of(world, Pattern::allgather, 2);
  CHECK(delta_share(world, tensors, 4) == 0);
  CHECK(world.stats().historyBytes == 0);
}

TEST_CASE("a budget that cannot be had fails the creation, and is named",
          "[device-paced][history]") {
  const venturiConfig_t config = with_history(World::own_rank() == 0 ? size_t{1} << 50 : mib);
  venturiComm_t comm = nullptr;
  CHECK(venturiCommInitMpi(&comm, MPI_COMM_WORLD, &config) != venturiSuccess);
  CHECK_THAT(venturiGetLastError(nullptr), mentions("VENTURI_HISTORY_BYTES"));
}

#if VENTURI_WITH_CUDA
TEST_CASE("graphs use history, in any order and among other calls", "[cuda-async][history]") {
  const World world(with_history(64 * mib));
  const Stream stream = make_stream();
  std::vector<Tensor> tensors = tensors_of(world, Pattern::allgather, 3);
  tensors.emplace_back(world, Pattern::sendrecv, 100);
  std::list<std::pair<Tensor::Use, cudaGraphExec_t>> graphs;
  for (const Tensor& tensor : tensors) {
    auto& [use, graph] = graphs.emplace_back(tensor, nullptr);
    VENTURI_CUDA(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
    use.submit(stream.get());
    graph = cuda_cases::end_capture(stream.get());
  }
  std::mt19937_64 random(1);
  const Sent sent = world.sent_by([&] {
    for (int turn = 0; turn < 80; ++turn) {
      const auto index = static_cast<int>(random() % tensors.size());
      auto& [use, graph] = *std::next(graphs.begin(), index);
      tensors.at(index).step();
      if (turn % 5 == 0) tensors.at(index).run();
      use.refill();
      VENTURI_CUDA(cudaGraphLaunch(graph, stream.get()));
      VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
      use.check();
    }
  });
  CHECK(sent.deltas > sent.raw * 3 / 4);
  for (const auto& entry : graphs) VENTURI_CUDA(cudaGraphExecDestroy(entry.second));
}
#endif

}  // namespace venturi::test
