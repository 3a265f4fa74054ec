// Creation while one rank is short of descriptors, or has a limit on file size. The ranks are
// processes that end as soon as they have their result, as programs do. VENTURI_LINK picks the
// link.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "pipeline/transport/bootstrap.hpp"
#include "tests/faults/workload.hpp"
#include "tests/harness/harness.hpp"

namespace venturi::test {
namespace {

constexpr int ranks = 3;
constexpr rlim_t most_descriptors = 500;

struct Trial {
  decltype(RLIMIT_NOFILE) resource;
  rlim_t room;  ///< Free descriptors, or bytes.
  int victim;
  bool splits;  ///< The limit comes after the creation, and before a split.
};

/// What the processes share.
struct Board {
  venturiUniqueId id;
  std::atomic<bool> has_id;
  FixedText<1000> errors[ranks];
};

void lower_limit(const Trial& trial) {
  const bool of_descriptors = trial.resource == RLIMIT_NOFILE;
  const rlim_t limit = of_descriptors ? most_descriptors : trial.room;
  const rlimit lower{limit, limit};
  setrlimit(trial.resource, &lower);
  if (!of_descriptors) return;
  while (dup(STDERR_FILENO) >= 0) {
  }
  for (rlim_t freed = 1; freed <= trial.room; ++freed) close(static_cast<int>(limit - freed));
}

/// The error, or nothing.
std::string run_rank(const Trial& trial, int rank, Board& board) {
  const venturiConfig_t config = config_for_faults(MemorySpace::host, 20);
  const EndlessWork work(MemorySpace::host, ranks);
  if (rank == 0 && venturiGetUniqueId(&board.id) != venturiSuccess) return "no id";
  if (rank == trial.victim && !trial.splits) lower_limit(trial);
  if (rank == 0) board.has_id = true;
  while (!board.has_id) std::this_thread::sleep_for(std::chrono::microseconds(200));
  venturiComm_t comm = nullptr;
  if (venturiCommInitRankConfig(&comm, ranks, board.id, rank, &config) != venturiSuccess)
    return venturiGetLastError(nullptr);
  if (trial.splits) {
    if (rank == trial.victim) lower_limit(trial);
    venturiComm_t parent = comm;
    const bool made = venturiCommSplit(parent, 0, rank, &comm, nullptr) == venturiSuccess;
    std::string error = made ? "" : venturiGetLastError(nullptr);
    venturiCommDestroy(parent);
    if (!made) return error;
  }
  std::string error = work.run(comm, 1);
  venturiCommDestroy(comm);
  return error.empty() ? "" : "after the creation";
}

/// Returns whether the communicator was made. If not, every rank must have named the `cause`.
bool creates(const Trial& trial, const std::string& cause) {
  CAPTURE(trial.room, trial.victim, trial.splits);
  const std::shared_ptr<Board> board(
      static_cast<Board*>(
          mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)),
      [](Board* start) { munmap(start, sizeof(Board)); });
  std::fflush(nullptr);
  std::vector<int> statuses;
  std::vector<pid_t> children;
  for (int rank = 0; rank < ranks; ++rank) {
    if (children.emplace_back(fork()) != 0) continue;
    for (const int signal : {SIGABRT, SIGSEGV}) std::signal(signal, SIG_DFL);  // Not Catch's.
    alarm(60);
    board->errors[rank] = FixedText<1000>(run_rank(trial, rank, *board));
    _exit(0);
  }
  for (const pid_t child : children) waitpid(child, &statuses.emplace_back(-1), 0);
  REQUIRE(statuses == std::vector(ranks, 0));
  if (std::ranges::all_of(board->errors, [](const auto& error) { return error.str().empty(); }))
    return true;
  for (const auto& error : board->errors) CHECK_THAT(error.str(), mentions(cause));
  return false;
}

}  // namespace

TEST_CASE("too few descriptors on one rank are named on all", "[limits]") {
  const ScopedVariable interface("NCCL_SOCKET_IFNAME", "lo");
  // Rank 0 also has the relay of the unique id.
  const int victim = GENERATE(0, 2);
  const bool splits = GENERATE(false, true);
  rlim_t room = 0;
  // Each of the first few ends another step. Later, only UCX's many are missing.
  while (!creates({RLIMIT_NOFILE, room, victim, splits}, "Too many open files")) {
    room += room < 10 ? 1 : trials(7, 1);
    REQUIRE(room < most_descriptors / 2);
  }
  CHECK(room > 0);
}

TEST_CASE("a limit on file size on one rank is named on all", "[limits]") {
  const ScopedVariable interface("NCCL_SOCKET_IFNAME", "lo");
  const bool splits = GENERATE(false, true);
  for (const rlim_t bytes : {0 * kib, 256 * kib})
    CHECK_FALSE(creates({RLIMIT_FSIZE, bytes, splits ? 0 : 1, splits}, "ulimit -f"));
  CHECK(creates({RLIMIT_FSIZE, 64 * mib, 1, splits}, ""));
}

}  // namespace venturi::test
