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
#include "tools/run/job_file.hpp"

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

[[noreturn]] void report(const dropin::SharedTally& tally, const Descriptor& program, JobFile& job,
                         const Reporter::Outputs& outputs) noexcept {
  setsid();
  prctl(PR_SET_NAME, "venturi-summary");
  close_all_but(
      {STDERR_FILENO, tally.file.get(), program.get(), job.descriptor(), outputs.json.get()});
  sigset_t ending;
  sigemptyset(&ending);
  sigaddset(&ending, dropin::ending_signal());
  constexpr timespec interval{.tv_sec = 0, .tv_nsec = 100'000'000};
  while (!tally.counts->is_ending && !has_ended(program)) sigtimedwait(&ending, nullptr, &interval);
  if (const std::optional<Summary> summary = job.leave(*tally.counts);
      summary && !tally.counts->is_called_off) {
    if (outputs.prints) std::cerr << summary->text();
    const std::string json = outputs.json ? summary->json() : "";
    if (!json.empty() && write(outputs.json.get(), json.data(), json.size()) != std::ssize(json))
      std::cerr << "venturi run: the file of --json could not be written in full\n";
  }
  tally.counts->is_reported = true;
  _exit(0);
}

}  // namespace

Reporter::Reporter(const Outputs& outputs) {
  const dropin::SharedTally tally = dropin::make_shared_tally();
  const Descriptor program(open("/proc/self/stat", O_RDONLY | O_CLOEXEC));
  if (!program) throw_errno("opening /proc/self/stat");
  JobFile job;
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  // A fork whose end raises no SIGCHLD, which the program might find pending.
  const auto middle = static_cast<pid_t>(syscall(SYS_clone, 0, 0, 0, 0, 0));
  if (middle == 0) {
    const pid_t keeper = fork();
    if (keeper == 0) report(tally, program, job, outputs);
    tally.counts->keeper = keeper;
    _exit(0);
  }
  if (middle > 0) waitpid(middle, nullptr, __WCLONE);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (tally.counts->keeper <= 0)
    throw Error(Status::system_error, "no further process can be started");
  tally_name_ = tally.name();
  counts_ = tally.counts;
}

Reporter::~Reporter() { counts_->is_called_off = true; }

}  // namespace venturi::run
