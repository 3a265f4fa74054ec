// What `venturi run` says when the program has ended.
#pragma once

#include "dropin/tally.hpp"

namespace venturi::run {

/// Whole lines, which name the rank if a launcher started this process as one.
std::string summary_of(dropin::Tally& tally);

}  // namespace venturi::run
