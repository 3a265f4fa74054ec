// Values that users type. Each function throws an invalid-argument error that starts with `what`.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/portable.hpp"

namespace venturi {

/// The position of `text` in `choices`, ignoring letter case and surrounding space.
size_t parse_choice(std::string_view what, std::string_view text,
                    std::span<const std::string_view> choices);

/// On or off, such as 1, true or no.
bool parse_switch(std::string_view what, std::string_view text);

/// A byte count such as 4194304, 4M, 4MB, 4MiB or 2.5G. Every suffix is a power of 1024.
size_t parse_bytes(std::string_view what, std::string_view text);

/// A whole number that is not negative.
size_t parse_count(std::string_view what, std::string_view text);

/// A duration in seconds that is not negative.
double parse_seconds(std::string_view what, std::string_view text);

/// A link's rate in Gbit/s, above 0.
double parse_gbps(std::string_view what, std::string_view text);

/// The choices, with commas between them.
std::string listed(std::span<const std::string_view> choices);

/// `text` in lower case, without surrounding space.
std::string normalised(std::string_view text);

}  // namespace venturi
