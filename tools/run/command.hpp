// `venturi run`: a program under the drop-ins.
#pragma once

#include <CLI/CLI.hpp>
#include <span>

namespace venturi::run {

/// Of a command line, the words after the options of `run`, if that is its subcommand. They are the
/// program's, flags included, so the parser must not see them.
std::span<char*> words_of_program(std::span<char*> words);

/// A null pointer follows the `program`'s words. This process becomes the program, so that its pid,
/// signals and exit status are the launcher's to see. It sets `exit_code` to a shell's only if the
/// program cannot be started.
void add_command(CLI::App& app, std::span<char*> program, int& exit_code);

}  // namespace venturi::run
