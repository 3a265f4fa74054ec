// `venturi bench` for operations between ranks.
#pragma once

#include "tools/bench/sample.hpp"

namespace venturi::bench {

/// Returns whether every result was right.
bool run_comm_bench(const Settings& settings, const Sample& sample);

}  // namespace venturi::bench
