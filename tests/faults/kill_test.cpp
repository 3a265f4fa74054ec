// Kills or stops a rank at a seeded moment. The ranks start without mpirun, which would end the
// rest.
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <list>
#include <set>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/options.hpp"
#include "base/waiting.hpp"
#include "tests/faults/workload.hpp"
#include "tests/harness/harness.hpp"

namespace venturi::test {
namespace {

class RankProcess {
 public:
  RankProcess(int rank, int ranks, double timeout_seconds) {
    std::array<int, 2> ends{};
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
    socket_ = Descriptor(ends[0]);
    const Descriptor theirs(ends[1]);
    const ScopedVariable host("NCCL_HOSTID", concat("rank-", rank).c_str());
    std::vector<std::string> words = {
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("venturi_fault_rank"),
        concat(rank), concat(ranks), memory_under_test() == MemorySpace::host ? "host" : "device",
        concat(timeout_seconds)};
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int standard : {0, 1})
      posix_spawn_file_actions_adddup2(&actions, theirs.get(), standard);
    REQUIRE(posix_spawn(&pid_, arguments[0], &actions, nullptr, arguments.data(), environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
  }

  ~RankProcess() {
    signal(SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  RankProcess(const RankProcess&) = delete;
  RankProcess& operator=(const RankProcess&) = delete;

  void signal(int number) const { kill(pid_, number); }
  void tell(const venturiUniqueId& id) const {
    REQUIRE(write(socket_.get(), &id, sizeof(id)) == sizeof(id));
  }

  /// Passes over the lines of UCX's and NCCL's logs, which start with a bracket.
  [[nodiscard]] std::string line(double seconds) const {
    std::string text;
    for (char letter = 0;;) {
      pollfd watched{socket_.get(), POLLIN, 0};
      if (poll(&watched, 1, static_cast<int>(1000 * seconds)) != 1) return "silence";
      if (read(socket_.get(), &letter, 1) != 1) return "the end of its process";
      if (letter == '\n') return text.starts_with('[') ? line(seconds) : text;
      text += letter;
    }
  }

 private:
  Descriptor socket_;
  pid_t pid_ = 0;
};

/// NCCL names a file of its own for a moment while it starts, and a kill then leaves it.
std::set<std::string> shared_memory_files() {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator("/dev/shm")) {
    const std::string name = entry.path().filename();
    if (!name.starts_with("nccl-")) names.insert(name);
  }
  return names;
}

struct Slowest {
  double error_seconds = 0;
  double abort_seconds = 0;
};

void run_trial(u64 seed, double timeout, Slowest& slowest) {
  constexpr double patience = 60;
  std::mt19937_64 random(seed);
  const int ranks = 2 + static_cast<int>(random() % 2);
  const auto victim = static_cast<size_t>(random() % static_cast<u64>(ranks));
  const int signal = seed % 2 == 0 ? SIGKILL : SIGSTOP;
  const bool while_creating = seed % 5 == 4;
  CAPTURE(seed, ranks, victim, signal, while_creating);
  std::list<RankProcess> processes;
  for (int rank = 0; rank < ranks; ++rank) processes.emplace_back(rank, ranks, timeout);
  for (const RankProcess& process : processes) REQUIRE(process.line(patience) == "ready");
  venturiUniqueId id;
  REQUIRE(venturiGetUniqueId(&id) == venturiSuccess);
  for (const RankProcess& process : processes) process.tell(id);
  for (const RankProcess& process : processes) {
    if (!while_creating) REQUIRE(process.line(patience) == "created");
  }
  const bool short_creation = while_creating && memory_under_test() == MemorySpace::host;
  std::this_thread::sleep_for(
      std::chrono::microseconds(random() % (short_creation ? 5'000 : 200'000)));
  for (const RankProcess& process : processes) {
    if (!while_creating) REQUIRE(process.line(0) == "silence");
  }
  const RankProcess& stricken = *std::next(processes.begin(), static_cast<ptrdiff_t>(victim));
  stricken.signal(signal);

  // A rank can finish one wait, and then time out in the next.
  const double in_time = 2 * timeout + 3;
  const Deadline stopwatch(0);
  for (const RankProcess& survivor : processes) {
    if (&survivor == &stricken) continue;
    std::string error = survivor.line(in_time);
    const bool created = !while_creating || error == "created";
    if (error == "created") error = survivor.line(in_time);
    REQUIRE_THAT(error, mentions("error ") && !mentions("wrong data"));
    slowest.error_seconds = std::max(slowest.error_seconds, stopwatch.elapsed_seconds());
    if (created)
      CHECK_THAT(error, mentions(ranks == 2 ? concat("for rank ", victim) : "for rank ") &&
                            mentions("65536 i32"));
  }
  for (const RankProcess& survivor : processes) {
    if (&survivor == &stricken) continue;
    slowest.abort_seconds = std::max(slowest.abort_seconds, std::stod(survivor.line(patience)));
    CHECK(survivor.line(patience) == "recovered");
  }
}

}  // namespace

TEST_CASE("every survivor of a killed or stopped rank gets its error, aborts, and goes on",
          "[kill]") {
  const ScopedVariable interface("NCCL_SOCKET_IFNAME", "lo");
  const ScopedVariable no_rdma("NCCL_IB_DISABLE", "1");
  const bool on_host = memory_under_test() == MemorySpace::host;
  const double timeout = on_host ? 1 : 4;
  const std::set<std::string> before = shared_memory_files();
  const size_t count = on_host ? trials(5, 100) : trials(2, 10);
  Slowest slowest;
  for (u64 seed = 0; seed < count; ++seed) run_trial(seed, timeout, slowest);
  std::printf(
      "%zu trials with a timeout of %g s: the slowest error took %.2f s, and the slowest abort "
      "%.2f s\n",
      count, timeout, slowest.error_seconds, slowest.abort_seconds);
  CHECK(slowest.abort_seconds < 2);
  CHECK(shared_memory_files() == before);
}

}  // namespace venturi::test
