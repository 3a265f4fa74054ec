// `venturi bench codec`.
#pragma once

#include "tools/bench/report.hpp"
#include "tools/bench/sample.hpp"

namespace venturi::bench {

/// Measures each operation on each sample. Returns whether every result was right.
bool run_codec_bench(std::span<const Settings> operations, std::span<const Sample> samples);

}  // namespace venturi::bench
