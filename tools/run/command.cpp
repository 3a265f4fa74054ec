#include "tools/run/command.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <optional>

#include "base/error.hpp"
#include "base/log.hpp"
#include "codec/catalog.hpp"
#include "tools/files/open_stream.hpp"
#include "tools/run/environment.hpp"
#include "tools/run/reporter.hpp"

namespace venturi::run {
namespace {

struct Flags {
  bool observes = false;
  std::string json;
};

/// Each host adds a line to it.
Descriptor open_json(const std::string& path) {
  if (path.empty()) return {};
  std::optional<Descriptor> file = files::open_stream(path, STDOUT_FILENO);
  if (!file)
    file.emplace(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666));
  if (!*file) throw_errno(concat("opening '", path, "'"));
  return std::move(*file);
}

/// A program that could run without the summary is not kept from it.
void try_to_start(std::optional<Reporter>& reporter, const Flags& flags, LogLevel log) {
  const Reporter::Outputs outputs{log != LogLevel::off, open_json(flags.json)};
  try {
    reporter.emplace(outputs);
  } catch (const Error& error) {
    // The cause may be a limit on file size, and the standard error a file.
    const auto before = std::signal(SIGXFSZ, SIG_IGN);
    log_line(log, LogLevel::warn, concat("there will be no summary: ", error.what()));
    std::signal(SIGXFSZ, before);
  }
}

int run_program(std::span<char*> words, const Flags& flags) {
  if (words.empty()) {
    throw Error(Status::invalid_usage,
                "run needs a program: venturi run [OPTION...] [--] PROGRAM [ARGUMENT...]");
  }
  const Options options = resolve_options({});  // Here a bad one can still stop the job.
  if ((flags.observes || options.observe) && options.deterministic) {
    throw Error(Status::invalid_usage,
                "--observe forwards every reduction, which VENTURI_DETERMINISTIC forbids");
  }
  std::optional<Reporter> reporter;
  try_to_start(reporter, flags, options.log);
  set_up_environment(reporter ? reporter->tally_name() : "", flags.observes);
  execvp(words[0], words.data());
  const int cause = errno;
  std::cerr << concat("venturi: cannot run ", words[0], ": ", std::strerror(cause), '\n');
  return cause == ENOENT ? 127 : 126;
}

}  // namespace

std::span<char*> words_of_program(std::span<char*> words) {
  if (words.size() < 2 || std::string_view(words[1]) != "run") return words.last(0);
  for (size_t at = 2; at < words.size(); ++at) {
    const std::string_view word = words[at];
    if (word == "--") return words.subspan(at + 1);
    if (!word.starts_with('-')) return words.subspan(at);
    if (word == "--json") ++at;
  }
  return words.last(0);
}

void add_command(CLI::App& app, std::span<char*> program, int& exit_code) {
  const auto flags = std::make_shared<Flags>();
  CLI::App* const run = app.add_subcommand(
      "run", "Run an NCCL, PyTorch, JAX or MPI program as it is, with compression");
  run->add_flag("--observe", flags->observes,
                "Compress nothing: sample and time the calls, and say what speed-up to expect");
  run->add_option("--json", flags->json, "Write the summary there too, a line for each host")
      ->type_name("FILE");
  run->add_option("PROGRAM", "The program and its arguments, after -- if need be");
  run->callback([flags, program, &exit_code] { exit_code = run_program(program, *flags); });
}

}  // namespace venturi::run
