// Other libraries' codecs, which `venturi bench codec` runs beside ours.
#pragma once

#include <string>
#include <vector>

#include "tools/bench/sample.hpp"
#include "tools/bench/workbench.hpp"

namespace venturi::bench {

/// `chunks` calls of `chunk_bytes`, each on memory of its own, timed `runs` times.
struct Trial {
  Workbench& workbench;
  const Sample& sample;
  size_t chunk_bytes;
  size_t chunks;
  int runs;

  [[nodiscard]] size_t bytes() const { return chunks * chunk_bytes; }
};

struct CodecResult {
  double ratio;
  double encode_seconds;
  double decode_seconds;
  u64 wrong;
  double spread_percent = 0;  ///< The wider of the two directions'. Only our codec has it.
};

struct PeerResult {
  std::string name;
  CodecResult result;
};

// Each throws if its library cannot be had.

/// Cascaded, LZ4, ANS and Bitcomp by the batched API, whose output is left uncompacted.
std::vector<PeerResult> measure_nvcomp(const Trial& trial);

/// Level 1, on one core.
std::vector<PeerResult> measure_zstd(const Trial& trial);

}  // namespace venturi::bench
