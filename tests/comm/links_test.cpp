// The ring protocol and the UCX thread on host memory, with ranks as threads, so that
// ThreadSanitizer sees both ends. VENTURI_LINK picks the link.
#include <sys/resource.h>
#include <venturi.h>

#include <algorithm>
#include <barrier>
#include <filesystem>
#include <fstream>
#include <future>
#include <random>
#include <thread>

#include "base/error.hpp"
#include "tests/harness/harness.hpp"

namespace venturi::test {
namespace {

using namespace std::chrono_literals;

constexpr ElementType type = ElementType::bf16;
constexpr size_t chunk_bytes = 8 * kib;

struct Rank {
  int rank;
  venturiComm_t comm;

  [[nodiscard]] std::string error_of(venturiResult_t result) const {
    return result == venturiSuccess ? "" : venturiGetLastError(nullptr);
  }
  [[nodiscard]] std::string send(const Bytes& data, int peer) const {
    return error_of(
        venturiSend(data.data(), data.size() / 2, venturiBfloat16, peer, comm, nullptr));
  }
  [[nodiscard]] std::string recv(Bytes& data, int peer) const {
    return error_of(
        venturiRecv(data.data(), data.size() / 2, venturiBfloat16, peer, comm, nullptr));
  }
};

using Results = std::vector<std::string>;

/// What `body` returned on each rank. Catch's macros are not for threads.
Results on_threads(int ranks, const std::function<std::string(const Rank&)>& body,
                   size_t chunk = chunk_bytes, double timeout_seconds = 30) {
  const ScopedVariable interface("NCCL_SOCKET_IFNAME", "lo");
  venturiUniqueId id;
  REQUIRE(venturiGetUniqueId(&id) == venturiSuccess);
  venturiConfig_t config = VENTURI_CONFIG_INITIALIZER;
  config.memory = "host";
  config.chunkBytes = chunk;
  config.timeoutSeconds = timeout_seconds;
  std::vector<std::future<std::string>> threads(static_cast<size_t>(ranks));
  for (int rank = 0; rank < ranks; ++rank) {
    threads.at(rank) = std::async(std::launch::async, [&, rank] {
      Rank self{rank, nullptr};
      std::string result =
          self.error_of(venturiCommInitRankConfig(&self.comm, ranks, id, rank, &config));
      if (result.empty()) result = body(self);
      venturiCommDestroy(self.comm);
      return result;
    });
  }
  Results results(threads.size());
  std::ranges::transform(threads, results.begin(), [](auto& thread) { return thread.get(); });
  return results;
}

long context_switches() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nvcsw + usage.ru_nivcsw;
}

std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

size_t mappings_of_staging() {
  std::ifstream maps("/proc/self/maps");
  size_t count = 0;
  for (std::string line; std::getline(maps, line);)
    count += line.ends_with("venturi (deleted)") ? 1 : 0;
  return count;
}

}  // namespace

TEST_CASE("ranks of one process share its history", "[links]") {
  const ScopedVariable budget("VENTURI_HISTORY_BYTES", GENERATE("4M", "600K"));
  constexpr size_t count = 40000;
  const Results results = on_threads(3, [](const Rank& self) {
    Bytes all = support::tensor_like(type, 3 * count, 1);
    Bytes gathered(all.size());
    for (size_t step = 0; step < 12; ++step) {
      for (size_t at = 2 * step; at < all.size(); at += 300) ++all[at];
      const std::string error = self.error_of(
          venturiAllGather(&all[2 * count * static_cast<size_t>(self.rank)], gathered.data(), count,
                           venturiBfloat16, self.comm, nullptr));
      if (!error.empty() || gathered != all) return error + difference(gathered, all);
    }
    venturiStats_t stats = VENTURI_STATS_INITIALIZER;
    venturiCommGetStats(self.comm, &stats);
    return std::string(stats.historyBytes > 0 ? "" : "it took no history");
  });
  CHECK(results == Results(3));
}

TEST_CASE("allreduce is exact while the rings and their counters wrap around", "[links]") {
  const int ranks = GENERATE(1, 2, 5);
  std::vector<Bytes> inputs(static_cast<size_t>(ranks));
  for (size_t rank = 0; rank < inputs.size(); ++rank)
    inputs[rank] = varied_data(type, 300001, rank);
  const Bytes expected = support::reference_reduce(type, ReduceOp::sum, inputs);
  CHECK(on_threads(ranks, [&](const Rank& self) {
          Bytes& data = inputs.at(self.rank);
          const std::string error =
              self.error_of(venturiAllReduce(data.data(), data.data(), data.size() / 2,
                                             venturiBfloat16, venturiSum, self.comm, nullptr));
          return error + difference(data, expected);
        }) == Results(inputs.size()));
}

TEST_CASE("a sender that is far ahead waits for credits, and may leave first", "[links]") {
  std::mt19937_64 random(1);
  std::vector<Bytes> messages(60);
  for (Bytes& message : messages) message = varied_data(type, random() % chunk_bytes, random());
  CHECK(on_threads(2, [&](const Rank& self) {
          std::string errors;
          for (size_t i = 0; i < messages.size(); ++i) {
            if (self.rank == 0) {
              errors += self.send(messages[i], 1);
              continue;
            }
            if (i % 29 == 0) std::this_thread::sleep_for(100ms);
            Bytes data(messages[i].size());
            errors += self.recv(data, 0);
            errors += difference(data, messages[i]);
          }
          return errors;
        }) == Results(2));
}

TEST_CASE("abort frees a full ring's sender, and its peer is told", "[links]") {
  std::barrier aborted(2);
  const Results results = on_threads(2, [&](const Rank& self) {
    Bytes data(100 * chunk_bytes);
    if (self.rank == 1) {
      aborted.arrive_and_wait();
      return self.recv(data, 0);
    }
    std::jthread aborter([&] {
      std::this_thread::sleep_for(300ms);
      venturiCommAbort(self.comm);
      aborted.arrive_and_wait();
    });
    return self.send(data, 1);
  });
  CHECK_THAT(results[0], mentions("the communicator was aborted"));
  CHECK_THAT(results[1], mentions("rank 0 aborted"));
}

TEST_CASE("a rank that waits for one that has left is told so", "[links]") {
  const Results results = on_threads(2, [&](const Rank& self) {
    Bytes data(100);
    return self.rank == 0 ? self.recv(data, 1) : "";
  });
  CHECK_THAT(results[0], mentions("waited for rank 1 in the receive of 50 bf16") &&
                             mentions("destroyed its communicator"));
}

TEST_CASE("shared memory has no name, and no descriptor stays open", "[shm]") {
  std::barrier both(2);
  const std::ptrdiff_t before = open_descriptors();
  const Results results = on_threads(2, [&](const Rank&) {
    both.arrive_and_wait();
    std::string ours;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/map_files")) {
      std::error_code gone;
      const std::string target = std::filesystem::read_symlink(entry, gone);
      if (target.find("venturi (deleted)") != std::string::npos) ours = target;
    }
    both.arrive_and_wait();
    return ours;
  });
  CHECK(results[0] == "/memfd:venturi (deleted)");
  std::this_thread::sleep_for(200ms);  // The id's relay ends by itself.
  CHECK(open_descriptors() == before);
}

TEST_CASE("the UCX thread sleeps when idle, and wakes for the next call", "[ucx]") {
  std::barrier both(2);
  long switches = 0;
  const Bytes message = varied_data(type, 50000, 1);
  const Results results = on_threads(2, [&](const Rank& self) {
    std::this_thread::sleep_for(200ms);
    both.arrive_and_wait();
    if (self.rank == 0) {
      const long start = context_switches();
      const std::clock_t cpu_start = std::clock();
      std::this_thread::sleep_for(500ms);
      // A thread that naps switches thousands of times, and one that spins uses the whole time.
      switches = context_switches() - start + (std::clock() - cpu_start) / 1000;
    }
    both.arrive_and_wait();
    Bytes data(message.size());
    if (self.rank == 0) return self.send(message, 1);
    const std::string error = self.recv(data, 0);
    return error + difference(data, message);
  });
  CHECK(results == Results(2));
  CHECK(switches < 200);
}

TEST_CASE("a rank leaves without waiting for its peer to receive", "[ucx]") {
  std::barrier has_left(2);
  const Bytes message = varied_data(type, 8 * chunk_bytes / 2, 1);
  CHECK(on_threads(2, [&](const Rank& self) {
          Bytes data(message.size());
          std::string errors = self.rank == 0 ? self.send(message, 1) : "";
          if (self.rank == 0) errors += self.error_of(venturiCommDestroy(self.comm));
          has_left.arrive_and_wait();
          if (self.rank == 0) return errors;
          errors = self.recv(data, 0);
          return errors + difference(data, message);
        }) == Results(2));
}

TEST_CASE("ranks leave after a timeout or an abort, with frames in flight", "[ucx]") {
  const Bytes message = support::random_bytes(512 * kib, 1);
  std::mt19937_64 random(1);
  for (size_t turn = 0; turn < trials(12, 300); ++turn) {
    const std::array delays = {random() % 4000, random() % 4000};
    const bool times_out = turn < 2;
    const Results results = on_threads(
        2,
        [&](const Rank& self) {
          const std::jthread aborter([&] {
            if (times_out) return;
            std::this_thread::sleep_for(std::chrono::microseconds(delays.at(self.rank)));
            venturiCommAbort(self.comm);
          });
          std::string error;
          while (error.empty()) error = self.send(message, 1 - self.rank);
          return error;
        },
        mib, times_out ? 1 : 30);
    for (const std::string& error : results) {
      CHECK_THAT(error, mentions(times_out ? "timed out" : "abort") || mentions("destroyed") ||
                            mentions("failed or exited"));
    }
  }
}

TEST_CASE("communicators share threads and connections, and one's end spares the others", "[ucx]") {
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  const Bytes message = support::random_bytes(512 * kib, 1);
  const auto swap = [&](const Rank& self) {
    Bytes data(message.size());
    std::string errors = self.rank == 0 ? self.send(message, 1) : self.recv(data, 0);
    errors += self.rank == 0 ? self.recv(data, 1) : self.send(message, 0);
    return errors + difference(data, message);
  };
  std::barrier with_main(3);
  auto survivors = std::async(std::launch::async, [&] {
    return on_threads(2, [&](const Rank& self) {
      with_main.arrive_and_wait();
      with_main.arrive_and_wait();
      return swap(self);
    });
  });
  with_main.arrive_and_wait();
  std::this_thread::sleep_for(200ms);  // The id's relay ends by itself.
  const std::pair before(threads(), open_descriptors());
  std::barrier both(2);
  std::pair during = before;
  CHECK(on_threads(2, [&](const Rank& self) {
          std::this_thread::sleep_for(200ms);
          if (self.rank == 0) during = {threads() - 2, open_descriptors()};
          both.arrive_and_wait();
          return swap(self);
        }) == Results(2));
  CHECK(during == before);
  for (size_t turn = 0; turn < trials(10, 300); ++turn) {
    const Results results = on_threads(
        2,
        [&](const Rank& self) {
          const std::jthread aborter([&] {
            std::this_thread::sleep_for(
                std::chrono::microseconds(turn * 731 * (1 + self.rank) % 4000));
            venturiCommAbort(self.comm);
          });
          std::string error;
          while (error.empty()) error = self.send(message, 1 - self.rank);
          return error;
        },
        mib);
    CHECK_THAT(results[0], mentions("abort") || mentions("destroyed"));
  }
  std::this_thread::sleep_for(200ms);
  CHECK(mappings_of_staging() == 4);  // The status page and the mailboxes of each survivor.
  with_main.arrive_and_wait();
  CHECK(survivors.get() == Results(2));
}

TEST_CASE("a UCX that finds no device is an error that says so", "[ucx]") {
  const ScopedVariable devices("UCX_NET_DEVICES", "absent0");
  const Results results = on_threads(2, [](const Rank&) { return "created"; });
  CHECK_THAT(results[1], mentions("the ucx link cannot be had") && mentions("starting UCX"));
}

}  // namespace venturi::test
