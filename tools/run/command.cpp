#include "tools/run/command.hpp"

#include <unistd.h>

#include <csignal>
#include <iostream>
#include <optional>

#include "base/error.hpp"
#include "base/log.hpp"
#include "codec/catalog.hpp"
#include "tools/run/environment.hpp"
#include "tools/run/reporter.hpp"

namespace venturi::run {
namespace {

/// A program that could run without the summary is not kept from it.
void try_to_start(std::optional<Reporter>& reporter, LogLevel log) {
  try {
    reporter.emplace();
  } catch (const Error& error) {
    // The cause may be a limit on file size, and the standard error a file.
    const auto before = std::signal(SIGXFSZ, SIG_IGN);
    log_line(log, LogLevel::warn, concat("there will be no summary: ", error.what()));
    std::signal(SIGXFSZ, before);
  }
}

}  // namespace

int run_program(std::span<char*> words) {
  if (words.empty())
    throw Error(Status::invalid_usage,
                "run needs a program: venturi run [--] PROGRAM [ARGUMENT...]");
  const Options options = resolve_options({});  // Here a bad one can still stop the job.
  std::optional<Reporter> reporter;
  if (options.log != LogLevel::off) try_to_start(reporter, options.log);
  set_up_environment(reporter ? reporter->tally_name() : "");
  execvp(words[0], words.data());
  const int cause = errno;
  std::cerr << concat("venturi: cannot run ", words[0], ": ", std::strerror(cause), '\n');
  return cause == ENOENT ? 127 : 126;
}

}  // namespace venturi::run
