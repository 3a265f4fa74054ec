// The `venturi` command. It exits with 1 for a wrong result, and with 2 for any error.
#include <venturi.h>

#include <CLI/CLI.hpp>
#include <iostream>
#include <optional>

#include "base/error.hpp"
#include "tools/bench/command.hpp"
#include "tools/files/commands.hpp"
#include "tools/run/command.hpp"

namespace {

constexpr int error_exit_code = 2;

/// Everything after `run` is the program's, flags included, so the parser must not see it.
std::optional<std::span<char*>> words_to_run(std::span<char*> words) {
  if (words.size() < 2 || std::string_view(words[1]) != "run") return std::nullopt;
  const std::string_view first = words.size() > 2 ? words[2] : "";
  if (first == "--") return words.subspan(3);
  return first.starts_with('-') ? std::nullopt : std::optional(words.subspan(2));
}

int run(int argc, char** argv) {
  if (const auto words = words_to_run({argv, static_cast<size_t>(argc)}))
    return venturi::run::run_program(*words);
  CLI::App app("Lossless, compressed communication between GPUs", "venturi");
  app.set_version_flag("--version", venturi::concat("venturi ", VENTURI_MAJOR, '.', VENTURI_MINOR,
                                                    '.', VENTURI_PATCH));
  app.require_subcommand(1);
  int exit_code = 0;
  venturi::bench::add_command(app, exit_code);
  venturi::files::add_commands(app);
  app.add_subcommand("run", "Run an NCCL, PyTorch or MPI program as it is, with compression")
      ->add_option("PROGRAM", "The program and its arguments, after -- if need be")
      ->required();
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : error_exit_code;
  }
  return exit_code;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << std::string("venturi: ") + error.what() + '\n';
    return error_exit_code;
  }
}
