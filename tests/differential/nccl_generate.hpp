// Whole programs, from their seeds.
#pragma once

#include "tests/differential/nccl_settings.hpp"

namespace venturi::differential {

/// Creates and warms up the communicators that all programs share.
Program opening(const Settings& settings);

Program generate(u64 seed, const Settings& settings);

/// Ends the communicators that all programs share.
Program closing(const Settings& settings);

/// What a library must get right for this program, such as " mixed-types graphs".
std::string demands_of(const Program& program, const Settings& settings);

}  // namespace venturi::differential
