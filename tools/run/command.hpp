// `venturi run`: a program under the drop-ins.
#pragma once

#include <span>

namespace venturi::run {

/// `words` are the program and its arguments, and a null pointer follows them. This process
/// becomes the program, so that its pid, signals and exit status are the launcher's to see. It
/// returns, with a shell's code, only if the program cannot be started.
int run_program(std::span<char*> words);

}  // namespace venturi::run
