// `venturi bench codec`.
#pragma once

#include "tools/bench/codec_peers.hpp"
#include "tools/bench/report.hpp"
#include "tools/bench/sample.hpp"
#include "tools/bench/workbench.hpp"

namespace venturi::bench {

/// Times `chunks` jobs of `chunk_bytes`, each on memory of its own, and checks the round trip.
CodecResult measure_codec(Workbench& workbench, const Sample& sample, Codec codec,
                          size_t chunk_bytes, size_t chunks, int runs);

/// Measures each operation on each sample. Returns whether every result was right.
bool run_codec_bench(std::span<const Settings> operations, std::span<const Sample> samples);

}  // namespace venturi::bench
