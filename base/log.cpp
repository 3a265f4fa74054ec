#include "base/log.hpp"

#include <cstdio>

namespace venturi {

void log_line(LogLevel threshold, LogLevel level, const std::string& message) noexcept {
  if (level > threshold) return;
  // A single call, so that the lines of ranks that share a terminal do not mix.
  std::fprintf(stderr, "venturi %s: %s\n", level == LogLevel::warn ? "warning" : "info",
               message.c_str());
}

}  // namespace venturi
