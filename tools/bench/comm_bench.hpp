// `venturi bench` for operations between ranks.
#pragma once

#include "tools/bench/sample.hpp"

namespace venturi::bench {

/// Returns whether every result was right.
bool run_comm_bench(std::span<const Case> cases);

}  // namespace venturi::bench
