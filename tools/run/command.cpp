#include "tools/run/command.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "base/error.hpp"
#include "codec/catalog.hpp"
#include "tools/run/environment.hpp"
#include "tools/run/summary.hpp"

namespace venturi::run {
namespace {

sigset_t watched_signals() {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaddset(&set, signal);
  return set;
}

/// Ends with a shell's code if the program cannot be started.
[[noreturn]] void become(char* const* words, const sigset_t& mask) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // A launcher that kills us means the program.
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  execvp(words[0], words);
  const int cause = errno;
  std::cerr << concat("venturi: cannot run ", words[0], ": ", std::strerror(cause), '\n');
  _exit(cause == ENOENT ? 127 : 126);
}

/// Passes on the signals that a process sends us. Those from the terminal reach the child anyway.
int await(pid_t child, const sigset_t& watched) {
  for (int status = 0;;) {
    siginfo_t info{};
    const int signal = sigwaitinfo(&watched, &info);
    if (waitpid(child, &status, WNOHANG) == child) return status;
    if (signal > 0 && signal != SIGCHLD && info.si_code != SI_KERNEL) kill(child, signal);
  }
}

int pass_on(int status) {
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  const int signal = WTERMSIG(status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  sigset_t none;
  sigemptyset(&none);
  std::signal(signal, SIG_DFL);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::raise(signal);
  return 128 + signal;
}

}  // namespace

int run_program(std::span<char*> words) {
  if (words.empty())
    throw Error(Status::invalid_usage,
                "run needs a program: venturi run [--] PROGRAM [ARGUMENT...]");
  const Options options = resolve_options({});  // Here a bad one can still stop the job.
  const dropin::SharedTally tally = dropin::make_shared_tally();
  set_up_environment(tally.name);

  const sigset_t watched = watched_signals();
  sigset_t before;
  std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &watched, &before);
  const pid_t child = fork();
  if (child < 0) throw_errno("starting a process");
  if (child == 0) become(words.data(), before);
  const int status = await(child, watched);
  if (options.log != LogLevel::off) std::cerr << summary_of(*tally.counts);
  return pass_on(status);
}

}  // namespace venturi::run
