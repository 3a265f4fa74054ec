// A job without a launcher: it forks its ranks, which make every kind of call and check every bit.
// Arguments: the number of ranks, that of hosts or 0 for this one, and optionally one of
//   containers   each rank sees no other's process
//   kill         the last rank dies among the calls, and all others must get an error in time
// TEST_MEMORY says where the buffers are.
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <iostream>

#include "base/device.hpp"
#include "base/error.hpp"
#include "base/options.hpp"
#include "base/waiting.hpp"
#include "tools/support/buffer.hpp"
#include "tools/support/callers.hpp"
#include "tools/support/generate.hpp"

namespace venturi::test {
namespace {

using support::Bytes;
using support::Call;
using support::Pattern;

constexpr int skipped = 77;
constexpr ElementType type = ElementType::bf16;
/// Inputs repeat after so many elements, which keeps the reference cheap. It divides no size.
constexpr size_t period = 61;

struct Job {
  int ranks;
  int hosts;
  std::string manner;
  MemorySpace space;
};

struct Board {
  venturiUniqueId id;
  std::atomic<bool> has_id;
  std::atomic<u64> killed_at_ns;
};

u64 now_ns() {
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

/// From byte `start` of the repetition on.
void repeat_into(std::span<u8> bytes, const Bytes& repeated, size_t start) {
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = repeated[(start + i) % repeated.size()];
}

class Rank {
 public:
  Rank(const Job& job, int rank, const venturiUniqueId& id) : job_(job), rank_(rank) {
    venturiConfig_t config = VENTURI_CONFIG_INITIALIZER;
    config.memory = job.space == MemorySpace::host ? "host" : "auto";
    support::check_venturi(venturiCommInitRankConfig(&comm_, job.ranks, id, rank, &config));
    for (int other = 0; other < job.ranks; ++other)
      periods_.push_back(support::tensor_like(type, period, static_cast<u64>(other)));
  }

  [[nodiscard]] venturiComm_t comm() const { return comm_; }

  [[nodiscard]] venturiStats_t stats() const {
    venturiStats_t stats = VENTURI_STATS_INITIALIZER;
    support::check_venturi(venturiCommGetStats(comm_, &stats));
    return stats;
  }

  void learn_islands() {
    islands_.resize(periods_.size());
    const u64 own = stats().island;
    support::check_venturi(
        venturiAllGather(&own, islands_.data(), 1, venturiUint64, comm_, nullptr));
  }

  /// A call with a base has one that is all but the result.
  void check(const Call& call) const {
    const support::Layout at = call.layout(rank_);
    Bytes sent(at.input_bytes);
    repeat_into(sent, periods_[static_cast<size_t>(rank_)], 0);
    const Bytes expected = result_of(call);
    Bytes earlier = expected;
    for (size_t i = 0; i < earlier.size(); i += 998) ++earlier[i];
    const support::Buffer input(job_.space, sent);
    const support::Buffer output(job_.space, earlier);
    support::call_venturi(call, rank_,
                          {.input = input.data(), .output = output.data(), .base = output.data()},
                          comm_);
    const bool is_exact = output.read() == expected;
    venturiResult_t state = venturiSuccess;
    venturiCommGetAsyncError(comm_, &state);
    if (state != venturiSuccess) throw Error(Status::remote_error, venturiGetLastError(comm_));
    if (!is_exact) throw std::logic_error(concat("a wrong ", name_of(call.pattern)));
  }

 private:
  [[nodiscard]] Bytes result_of(const Call& call) const {
    const Bytes reduced = call.reduces()
                              ? support::reference_reduce(call.reduction({}, islands_), periods_)
                              : Bytes();
    Bytes result(call.layout(rank_).output_bytes);
    for (const support::Piece& piece : call.pieces(rank_)) {
      repeat_into(
          std::span(result).subspan(piece.offset, piece.bytes),
          piece.from == support::nobody ? reduced : periods_[static_cast<size_t>(piece.from)],
          piece.from_offset);
    }
    return result;
  }

  const Job& job_;
  int rank_;
  venturiComm_t comm_ = nullptr;
  std::vector<Bytes> periods_;
  std::vector<u64> islands_;
};

void make_all_calls(const Job& job, const Rank& rank) {
  constexpr size_t elements = 400000;
  for (size_t number = 0; number < support::pattern_names.size(); ++number) {
    Call call{static_cast<Pattern>(number),
              job.ranks,
              0,
              type,
              ReduceOp::sum,
              static_cast<int>(5 * number) % job.ranks};
    // Beyond that, only neighbours have rings.
    if (call.pattern == Pattern::alltoallv && job.ranks > 32) continue;
    call.count = elements / call.blocks();
    rank.check(call);
    call.op = ReduceOp::avg;
    call.is_delta = call.pattern == Pattern::allgather || call.pattern == Pattern::broadcast;
    if (call.reduces() || call.is_delta) rank.check(call);
  }
}

int outlive_last_rank(const Job& job, const Rank& rank, bool is_last, Board& board) {
  const Call call{Pattern::allreduce, job.ranks, mib, type};
  rank.check(call);
  if (is_last) {
    std::thread([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(30));
      board.killed_at_ns = now_ns();
      kill(getpid(), SIGKILL);
    }).detach();
  }
  try {
    for (;;) rank.check(call);
  } catch (const Error& error) {
    const double seconds = static_cast<double>(now_ns() - board.killed_at_ns) / 1e9;
    std::cout << concat("an error after ", seconds, " s: ", error.what(), '\n');
    venturiCommAbort(rank.comm());
    return seconds < std::stod(variable("VENTURI_TIMEOUT")) + 5 ? 0 : 1;
  }
}

int run_rank(const Job& job, int number, Board& board) try {
  if (job.space == MemorySpace::device && find_devices().count == 0) return skipped;
  if (job.hosts > 0) {
    setenv("VENTURI_HOSTID", concat("host-", number * job.hosts / job.ranks).c_str(), 1);
    setenv("NCCL_HOSTID", concat("rank-", number).c_str(), 1);
  }
  for (const Deadline forever(0); !board.has_id;) forever.pause();
  const Deadline watch(0);
  Rank rank(job, number, board.id);
  const double creation_seconds = watch.elapsed_seconds();
  rank.learn_islands();
  if (job.manner == "kill") return outlive_last_rank(job, rank, number == job.ranks - 1, board);
  make_all_calls(job, rank);
  const venturiStats_t stats = rank.stats();
  support::check_venturi(venturiCommDestroy(rank.comm()));
  if (stats.deltaBytes == 0 && number == 0) throw std::logic_error("no deltas");
  if (number == 0) {
    std::cout << concat(job.ranks, " ranks on ", stats.link, ", created in ", creation_seconds,
                        " s, with chunks of ", stats.chunkBytes, " bytes; rank 0 sent ",
                        stats.rawBytes, " bytes in ", stats.wireBytes, '\n');
  }
  return 0;
} catch (const std::exception& error) {
  std::cout << concat("rank ", number, ": ", error.what(), '\n');
  return 1;
}

int status_of_child() {
  int status = 0;
  wait(&status);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int run(const Job& job) {
  auto& board =
      *new (mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))
          Board{};
  const bool has_containers = job.manner == "containers";
  for (int rank = 0; rank < job.ranks; ++rank) {
    if (fork() != 0) continue;
    if (has_containers && unshare(CLONE_NEWPID) != 0) return skipped;
    return has_containers && fork() != 0 ? status_of_child() : run_rank(job, rank, board);
  }
  support::check_venturi(venturiGetUniqueId(&board.id));
  board.has_id = true;
  std::vector<int> statuses(static_cast<size_t>(job.ranks));
  std::ranges::generate(statuses, status_of_child);
  if (const auto killed = std::ranges::find(statuses, 128 + SIGKILL);
      job.manner == "kill" && killed != statuses.end())
    *killed = 0;
  const int worst = std::ranges::max(statuses);
  if (worst == 0) std::cout << "all ranks passed\n";
  return worst;
}

}  // namespace
}  // namespace venturi::test

int main(int argc, char** argv) try {
  using namespace venturi;
  if (argc < 3) return 2;
  return test::run({std::stoi(argv[1]), std::stoi(argv[2]), argc > 3 ? argv[3] : "",
                    variable("TEST_MEMORY") == "device" ? MemorySpace::device : MemorySpace::host});
} catch (const std::exception& error) {
  std::cout << error.what() << '\n';
  return 1;
}
