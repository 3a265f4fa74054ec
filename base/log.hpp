// Messages to standard error.
#pragma once

#include <string>

#include "base/portable.hpp"

namespace venturi {

enum class LogLevel : u8 { off, warn, info };

/// Writes one line if `level` is within `threshold`.
void log_line(LogLevel threshold, LogLevel level, const std::string& message) noexcept;

}  // namespace venturi
