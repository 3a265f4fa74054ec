// `venturi bench` for operations between ranks.
#pragma once

#include "tools/bench/sample.hpp"

namespace venturi::bench {

/// Measures each operation on each sample. Returns whether every result was right.
bool run_comm_bench(std::span<const Settings> operations, std::span<const Sample> samples);

}  // namespace venturi::bench
