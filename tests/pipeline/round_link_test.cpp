// The polled executor over the nccl link's protocol, with ranks as threads.
#include <future>
#include <latch>
#include <random>

#include "comm/bootstrap/rendezvous.hpp"
#include "comm/calls/plans.hpp"
#include "pipeline/engine/polled/executor.hpp"
#include "pipeline/transport/nccl/round_link.hpp"
#include "tests/harness/harness.hpp"
#include "tests/pipeline/ordered_fabric.hpp"

namespace venturi::test {
namespace {

using engine::Progress;

constexpr ElementType type = ElementType::bf16;
constexpr size_t chunk_bytes = 8 * kib;

std::vector<u64> hosts_of(int ranks) {
  std::vector<u64> hosts(static_cast<size_t>(ranks));
  for (size_t rank = 0; rank < hosts.size(); ++rank) hosts[rank] = rank / 2;
  return hosts;
}

Signature signature_of(OperationKind kind, const Bytes& data) {
  return {.count = data.size() / 2, .kind = kind, .type = type};
}

class ThreadRank {
 public:
  /// Ranks are two to a host.
  ThreadRank(Bootstrap& bootstrap, OrderedFabric& fabric)
      : rank(bootstrap.rank()),
        ranks(bootstrap.ranks()),
        topology(hosts_of(ranks)),
        geometry(fit_geometry(
            {.rank = rank, .ranks = ranks, .loops = topology.loops(), .has_frames_apart = true},
            chunk_bytes, 0, [](const Geometry&) { return size_t{0}; })),
        // The mpi link's transport takes any link that passes messages.
        connections(geometry, {.timeout_seconds = 20},
                    std::vector<Route>(ranks, {LinkKind::mpi, true}),
                    {.bootstrap = bootstrap,
                     .timeline = timeline,
                     .make_mpi_link =
                         [&] { return make_round_link(bootstrap, fabric.transport(rank), 20); }}),
        executor(connections, engine::make_worker(MemorySpace::host, geometry, timeline)) {}

  void run(const std::vector<Operation>& group) {
    executor.begin({group, plan_group(rank, topology, group)});
    try {
      while (executor.poll() != Progress::done) std::this_thread::yield();
    } catch (...) {
      executor.abort();
      throw;
    }
  }

  int rank;
  int ranks;
  Topology topology;
  Timeline timeline;
  Geometry geometry;
  engine::Connections connections;
  engine::PolledExecutor executor;
};

Operation send(const Bytes& data, int peer) {
  return {signature_of(OperationKind::send, data), peer, {data.data()}};
}

Operation recv(Bytes& data, int peer) {
  return {signature_of(OperationKind::recv, data), peer, {}, {data.data()}};
}

/// Each rank's error, or what `body` returned. Catch's macros are not for threads.
std::vector<std::string> on_threads(int ranks, bool blocking,
                                    const std::function<std::string(ThreadRank&)>& body) {
  const ScopedVariable interface("NCCL_SOCKET_IFNAME", "lo");
  const UniqueId id = open_rendezvous();
  OrderedFabric fabric(ranks, blocking);
  std::vector<std::future<std::string>> threads(static_cast<size_t>(ranks));
  for (int rank = 0; rank < ranks; ++rank) {
    threads[static_cast<size_t>(rank)] = std::async(std::launch::async, [&, rank]() -> std::string {
      try {
        ThreadRank self(*join_rendezvous(id, rank, ranks, 20), fabric);
        return body(self);
      } catch (const Error& error) {
        return error.what();
      }
    });
  }
  std::vector<std::string> results(threads.size());
  std::ranges::transform(threads, results.begin(), [](auto& thread) { return thread.get(); });
  return results;
}

}  // namespace

TEST_CASE("allreduce is exact over an ordered transport", "[pipeline]") {
  const int ranks = GENERATE(2, 3, 5);
  const bool blocking = GENERATE(false, true);
  std::vector<Bytes> inputs(static_cast<size_t>(ranks));
  for (size_t rank = 0; rank < inputs.size(); ++rank)
    inputs[rank] = varied_data(type, 200001, rank);
  const Bytes expected =
      support::reference_reduce({type, ReduceOp::sum, {}, hosts_of(ranks)}, inputs);
  const auto results = on_threads(ranks, blocking, [&](ThreadRank& self) {
    Bytes& data = inputs[static_cast<size_t>(self.rank)];
    self.run(
        {{signature_of(OperationKind::allreduce, data), every_rank, {data.data()}, {data.data()}}});
    return difference(data, expected);
  });
  CHECK(results == std::vector<std::string>(inputs.size()));
}

TEST_CASE("messages complete however each rank groups them", "[pipeline]") {
  constexpr int ranks = 4;
  const u64 seed = GENERATE(range(0, 10));
  CAPTURE(seed);
  struct Message {
    int from, to;
    Bytes data;
  };
  // All ranks keep to one order, so any grouping is a correct program.
  std::mt19937_64 random(seed);
  std::vector<Message> messages(40);
  for (Message& message : messages) {
    message.from = static_cast<int>(random() % ranks);
    message.to = (message.from + 1 + static_cast<int>(random() % (ranks - 1))) % ranks;
    message.data = support::random_bytes(2 * (random() % (5 * chunk_bytes)), random());
  }
  const auto results = on_threads(ranks, seed % 2 == 1, [&](ThreadRank& self) {
    std::mt19937_64 own(seed * ranks + static_cast<u64>(self.rank));
    std::deque<std::pair<Bytes, const Message*>> received;
    std::vector<Operation> group;
    for (const Message& message : messages) {
      if (message.from == self.rank) group.push_back(send(message.data, message.to));
      if (message.to == self.rank) {
        Bytes& data = received.emplace_back(message.data.size(), &message).first;
        group.push_back(recv(data, message.from));
      }
      if (own() % 6 == 0) self.run(std::exchange(group, {}));
    }
    self.run(group);
    std::string differences;
    for (const auto& [data, message] : received) differences += difference(data, message->data);
    return differences;
  });
  CHECK(results == std::vector<std::string>(ranks));
}

// Rank 2 is late, so ranks 0 and 1 can have the swap's verdict before that of the all-gather, whose
// frames come first on the same ring.
TEST_CASE("frames keep their operations when verdicts come out of order", "[pipeline]") {
  const bool is_refused = GENERATE(false, true);
  const auto results = on_threads(3, false, [&](ThreadRank& self) -> std::string {
    const Bytes own(3 * chunk_bytes, static_cast<u8>(self.rank + 1));
    const Bytes swapped = support::random_bytes(2 * chunk_bytes, 1);
    Bytes all(3 * own.size());
    Bytes taken(swapped.size());
    std::vector<Operation> group = {
        {signature_of(OperationKind::allgather, own), every_rank, {own.data()}, {all.data()}}};
    if (self.rank == 2) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      if (is_refused) --group[0].signature.count;
    } else {
      group.push_back({signature_of(OperationKind::swap, swapped),
                       1 - self.rank,
                       {swapped.data()},
                       {taken.data()}});
      group[1].signature.expected = group[1].signature.count;
    }
    self.run(group);
    if (self.connections.transports().front()->refusal().empty() == is_refused)
      return "a wrong verdict";
    for (size_t i = 0; i < all.size(); ++i) {
      if (all[i] != (is_refused ? 0 : i / own.size() + 1)) return "a wrong all-gather";
    }
    return self.rank == 2 ? "" : difference(taken, swapped);
  });
  CHECK(results == std::vector<std::string>(3));
}

TEST_CASE("a rank that waits for one that has gone is told so", "[pipeline]") {
  const bool orderly = GENERATE(true, false);
  const auto results = on_threads(2, false, [&](ThreadRank& self) {
    Bytes data(100);
    if (self.rank == 0) self.run({recv(data, 1)});
    if (!orderly) self.executor.abort();
    return "";
  });
  CHECK_THAT(results[0], mentions("waited for rank 1 to join the receive of 50 bf16") &&
                             mentions(orderly ? "destroyed its communicator" : "failed or exited"));
}

// Rank 0's reduction waits first for rank 1, which has joined but then stands still.
TEST_CASE("a dead rank is noticed while a lane waits for another", "[pipeline]") {
  std::latch has_noticed(1);
  const auto results = on_threads(3, false, [&](ThreadRank& self) -> std::string {
    Bytes block(chunk_bytes);
    const Bytes input(3 * block.size());
    const std::vector<Operation> group = {{signature_of(OperationKind::reducescatter, block),
                                           every_rank,
                                           {input.data()},
                                           {block.data()}}};
    const Topology one_host(std::vector<u64>(3));
    const Plan whole = plan_group(self.rank, one_host, group);
    Plan::Lanes lanes = whole.lanes();
    // No rank sends.
    std::erase_if(lanes, [&](const auto& lane) {
      return self.rank != 0 || lane.first.role == LaneId::Role::put;
    });
    Plan plan;
    plan.add_operation(lanes);
    const std::shared_ptr<void> at_end(nullptr, [&](void*) {
      if (self.rank == 0) has_noticed.count_down();
    });
    self.executor.begin({group, plan});
    while (self.executor.poll() != Progress::done) std::this_thread::yield();
    if (self.rank == 2) self.executor.abort();
    has_noticed.wait();
    return "";
  });
  CHECK_THAT(results[0], mentions("waited for rank 2") && mentions("failed or exited"));
}

TEST_CASE("a rank that fails in the middle of a transfer is named", "[pipeline]") {
  const auto results = on_threads(2, false, [&](ThreadRank& self) {
    Bytes data(100 * chunk_bytes);
    if (self.rank == 0) self.run({recv(data, 1)});
    const std::vector<Operation> group = {send(data, 0)};
    self.executor.begin({group, plan_group(1, self.topology, group)});
    while (self.executor.traffic().network.raw_bytes < 10 * chunk_bytes) self.executor.poll();
    self.executor.abort();
    return "";
  });
  CHECK_THAT(results[0],
             mentions("waited for rank 1 in the receive") && mentions("failed or exited"));
}

}  // namespace venturi::test
