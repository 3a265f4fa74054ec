// The timed and checked runs of our codec alone.
#pragma once

#include "tools/bench/codec_peers.hpp"

namespace venturi::bench {

/// Times `chunks` jobs of `chunk_bytes`, each on memory of its own, and checks the round trip.
CodecResult measure_codec(Workbench& workbench, const Sample& sample, Codec codec,
                          size_t chunk_bytes, size_t chunks, int runs);

}  // namespace venturi::bench
