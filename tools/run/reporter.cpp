#include "tools/run/reporter.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <iterator>
#include <vector>

#include "base/error.hpp"
#include "tools/run/summary.hpp"

namespace venturi::run {
namespace {

/// A pipe that we held would not end when the program closes it.
void close_all_but(std::initializer_list<int> kept) {
  std::vector<int> numbers;
  std::error_code unknown;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", unknown))
    numbers.push_back(std::stoi(entry.path().filename()));
  for (const int number : numbers) {
    if (std::ranges::count(kept, number) == 0) close(number);
  }
}

/// `stat` is a process's file of that name in /proc.
bool has_ended(const Descriptor& stat) {
  std::array<char, 2 * kib> text{};
  if (pread(stat.get(), text.data(), text.size() - 1, 0) <= 0) return true;
  // After the name come the state and, 17 fields on, the number of threads.
  std::istringstream line(std::strrchr(text.data(), ')') + 1);
  const std::vector<std::string> fields(std::istream_iterator<std::string>{line}, {});
  return fields.at(0) == "Z" && std::stoi(fields.at(17)) <= 1;
}

[[noreturn]] void report(const dropin::SharedTally& tally, const Descriptor& program) noexcept {
  setsid();
  prctl(PR_SET_NAME, "venturi-summary");
  close_all_but({STDERR_FILENO, tally.file.get(), program.get()});
  sigset_t ending;
  sigemptyset(&ending);
  sigaddset(&ending, dropin::ending_signal());
  constexpr timespec interval{.tv_sec = 0, .tv_nsec = 100'000'000};
  while (!tally.counts->is_ending && !has_ended(program)) sigtimedwait(&ending, nullptr, &interval);
  std::cerr << summary_of(*tally.counts);
  tally.counts->is_reported = true;
  _exit(0);
}

}  // namespace

Reporter::Reporter() {
  const dropin::SharedTally tally = dropin::make_shared_tally();
  const Descriptor program(open("/proc/self/stat", O_RDONLY | O_CLOEXEC));
  if (!program) throw_errno("opening /proc/self/stat");
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  // A fork whose end raises no SIGCHLD, which the program might find pending.
  const auto middle = static_cast<pid_t>(syscall(SYS_clone, 0, 0, 0, 0, 0));
  if (middle == 0) {
    const pid_t keeper = fork();
    if (keeper == 0) report(tally, program);
    tally.counts->keeper = keeper;
    _exit(0);
  }
  if (middle > 0) waitpid(middle, nullptr, __WCLONE);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pid_ = tally.counts->keeper;
  if (pid_ <= 0) throw Error(Status::system_error, "no further process can be started");
  tally_name_ = tally.name();
}

Reporter::~Reporter() { kill(pid_, SIGKILL); }

}  // namespace venturi::run
