// The `venturi` command. It exits with 1 for a wrong result, and with 2 for any error.
#include <venturi.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "base/error.hpp"
#include "tools/bench/command.hpp"
#include "tools/files/commands.hpp"

namespace {

constexpr int error_exit_code = 2;

int run(int argc, char** argv) {
  CLI::App app("Lossless, compressed communication between GPUs", "venturi");
  app.set_version_flag("--version", venturi::concat("venturi ", VENTURI_MAJOR, '.', VENTURI_MINOR,
                                                    '.', VENTURI_PATCH));
  app.require_subcommand(1);
  int exit_code = 0;
  venturi::bench::add_command(app, exit_code);
  venturi::files::add_commands(app);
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
