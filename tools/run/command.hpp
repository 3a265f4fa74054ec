// `venturi run`: a program under the drop-ins.
#pragma once

#include <span>

namespace venturi::run {

/// `words` are the program and its arguments, and a null pointer follows them. Returns the
/// program's exit code, or ends this process by the signal that ended it.
int run_program(std::span<char*> words);

}  // namespace venturi::run
