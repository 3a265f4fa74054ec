// The constants behind the defaults. docs/benchmarks.md has what was measured, and what is a model.
#pragma once

#include "base/options.hpp"

namespace venturi::tuning {

/// The CPU codec holds up the link for as long as a chunk takes, so its chunks are the smaller.
inline constexpr size_t cpu_chunk_bytes = mib;
inline constexpr size_t gpu_chunk_bytes = 4 * mib;

/// `auto` hands smaller collectives to NCCL.
inline constexpr size_t hand_over_between_hosts = 256 * kib;
inline constexpr size_t hand_over_within_host = mib;

/// Enough SMs to keep a device-paced link full.
constexpr size_t sms_for(LinkKind link) {
  if (link == LinkKind::p2p) return 32;
  return link == LinkKind::shm ? 16 : 4;
}

}  // namespace venturi::tuning
