// The `venturi` command. It exits with 1 for a wrong result, and with 2 for any error.
#include <venturi.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "base/error.hpp"
#include "tools/bench/command.hpp"
#include "tools/files/commands.hpp"
#include "tools/info/command.hpp"
#include "tools/run/command.hpp"

namespace {

constexpr int error_exit_code = 2;

constexpr const char* examples = R"(Examples:
  venturi inspect model.safetensors                       would this data gain?
  mpirun -np 4 venturi info                               which links would my job get?
  mpirun -np 4 venturi bench allreduce --data grad.bf16   how much faster is it here?
  venturi run --observe torchrun train.py                 would my job gain?
  mpirun -np 4 venturi run ./app                          compress an MPI or NCCL program
  venturi run torchrun --nproc-per-node 8 train.py        or a PyTorch job

`venturi SUBCOMMAND --help` lists a subcommand's options, and venturi-report sweeps a whole cluster.
VENTURI_LINK, VENTURI_CODEC, VENTURI_TIMEOUT and VENTURI_LOG set the main options; docs/options.md has all.
The exit code is 1 for a wrong result and 2 for an error; `run` ends as its program did.)";

std::string version() {
  return venturi::concat("venturi ", VENTURI_MAJOR, '.', VENTURI_MINOR, '.', VENTURI_PATCH,
                         "\nbuilt ", VENTURI_WITH_CUDA != 0 ? "with" : "without", " CUDA, ",
                         VENTURI_WITH_NCCL != 0 ? "with" : "without",
                         " NCCL; `venturi info` shows what this machine has");
}

int run(int argc, char** argv) {
  const std::span<char*> program =
      venturi::run::words_of_program({argv, static_cast<size_t>(argc)});
  CLI::App app("Lossless, compressed communication between GPUs", "venturi");
  app.set_version_flag("--version", version());
  app.require_subcommand(0, 1);
  int exit_code = 0;
  venturi::bench::add_command(app, exit_code);
  venturi::files::add_commands(app);
  venturi::info::add_command(app);
  venturi::run::add_command(app, program, exit_code);
  app.footer(examples);  // Last, or the subcommands would inherit it.
  try {
    app.parse(argc - static_cast<int>(program.size()), argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : error_exit_code;
  }
  if (!app.get_subcommands().empty()) return exit_code;
  std::cerr << app.help();
  return error_exit_code;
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
