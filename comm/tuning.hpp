// The constants behind the defaults. docs/benchmarks.md has what was measured, and what is a model.
#pragma once

#include "base/portable.hpp"

namespace venturi::tuning {

/// The CPU codec holds up the link for as long as a chunk takes, so its chunks are the smaller.
inline constexpr size_t cpu_chunk_bytes = mib;
inline constexpr size_t gpu_chunk_bytes = 4 * mib;

/// `auto` hands smaller collectives to NCCL.
inline constexpr size_t hand_over_between_hosts = 128 * kib;
inline constexpr size_t hand_over_within_host = mib;

/// The SMs that keep a device-paced link full. A kernel that reduces takes twice as many.
inline constexpr size_t sms_for_network = 4;
inline constexpr size_t sms_for_pcie = 16;
inline constexpr size_t sms_for_fast_link = 64;  ///< NVLink, or within one GPU.

}  // namespace venturi::tuning
