// Paths that stand for a file which is open already.
#pragma once

#include <optional>
#include <string>

#include "base/descriptor.hpp"

namespace venturi::files {

/// For "-", which is the descriptor `standard`, and for /dev/stdout, /dev/fd/N, /proc/PID/fd/N and
/// links to them: a descriptor that goes on where that file stands. Opening such a path would start
/// over. If it cannot be had, it is empty and errno says why. For any other path, nothing.
std::optional<Descriptor> open_stream(const std::string& path, int standard);

}  // namespace venturi::files
