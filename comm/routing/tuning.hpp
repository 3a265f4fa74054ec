// The constants behind the defaults. docs/benchmarks.md has what was measured, and what is a model.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "codec/catalog.hpp"
#include "pipeline/plan/plan.hpp"

namespace venturi::tuning {

/// The CPU codec holds up the link for as long as a chunk takes, so its chunks are the smaller.
inline constexpr size_t cpu_chunk_bytes = mib;
inline constexpr size_t gpu_chunk_bytes = 4 * mib;
/// A ring must hold what crosses while a slot goes round, which takes tens of microseconds.
inline constexpr size_t fast_link_chunk_bytes = 10 * mib;

/// A kernel takes its steps in order, so only short ones keep both directions of PCIe busy.
inline constexpr size_t pcie_chunk_bytes = mib;

/// A ring of the smaller chunks holds a millisecond of a network of up to `rate` GB/s.
/// A chunk crosses one interface, so over several, it is halved to keep more of them busy.
inline size_t network_chunk_bytes(double rate, size_t interfaces) {
  return rate > 4 ? gpu_chunk_bytes : interfaces > 1 ? mib / 2 : mib;
}

/// A slot of the ucx link takes about 100 us to go round, however short its frame. So with the
/// smaller chunks, the slots set the pace of a GPU's deltas.
inline constexpr size_t slots_for_deltas = 8;

/// Coding delays a message by about 10 us, and saves about a third of its time on the link. Past a
/// chunk or so, the delay is hidden whatever the link.
inline size_t least_coded_bytes(double rate) {
  constexpr double break_even_seconds = 30e-6;
  return static_cast<size_t>(std::min<double>(break_even_seconds * rate * 1e9, mib));
}

/// Looking for the type in plain bytes delays a message so many times as long.
inline constexpr size_t search_delay = 4;

/// So many ranks have rings between all pairs. With more, chunks would be too short.
inline constexpr size_t most_ranks_that_all_pair = 32;
/// The same where sends have no other way, or history needs them.
inline constexpr size_t most_ranks_that_can_all_pair = most_ranks_with_history;
/// It has rings between all pairs, and so by then chunks of two tiles.
inline constexpr size_t most_ranks_on_nccl_link = 224;

/// Without a trial, smaller collectives are handed to NCCL.
inline constexpr size_t hand_over_between_hosts = 128 * kib;
inline constexpr size_t hand_over_within_host = mib;

/// The SMs that keep a device-paced link full. A heavy kernel takes twice as many.
inline constexpr size_t sms_for_network = 4;
inline constexpr size_t sms_for_pcie = 16;
inline constexpr size_t sms_for_fast_link = 64;  ///< NVLink, or within one GPU.
/// Deltas are so short that the SMs set the pace on any link.
inline constexpr size_t sms_for_deltas = 32;

/// Those are for an H100. A smaller GPU has slower links too, and gives the same part of its SMs.
inline size_t on_gpu_of(size_t available, size_t sms) {
  constexpr size_t sms_of_h100 = 132;
  return std::min(sms, std::max(sms_for_network, ceil_div(sms * available, sms_of_h100)));
}

/// Kernels that wait for their peers keep one SM each, and together a third of the GPU besides.
inline constexpr size_t waiting_sms_divisor = 3;

/// Where the network's rate is known, it gets the SMs on which the float scheme outruns it.
inline size_t sms_for_network_of(double rate) {
  const double needed =
      std::ceil(codec::headroom * rate / codec::nominal_rate(codec::Scheme::floats, 1));
  return static_cast<size_t>(std::clamp<double>(needed, sms_for_network, sms_for_pcie));
}

/// The stripes of the ucx link, for a rank with `cores` and a network of `rate` GB/s. Virtual
/// interfaces report no rate, and are mostly faster than one stripe.
inline size_t stripes_for(std::optional<double> rate, size_t cores) {
  constexpr double stripe_rate = 2;
  constexpr size_t cores_per_stripe = 4;  // Two for its threads, and as many left to the program.
  const auto needed = rate ? static_cast<size_t>(std::ceil(std::min(*rate, 1e3) / stripe_rate)) : 2;
  return std::max<size_t>(1, std::min(needed, cores / cores_per_stripe));
}

/// The smallest call that a trial tries.
inline constexpr size_t least_tried_bytes = 64 * kib;

/// A short call that goes as a delta takes about 100 us, so it gains if the link would take longer.
inline size_t least_bytes_for_history(double rate) {
  constexpr double break_even_seconds = 100e-6;
  return std::max(least_tried_bytes,
                  std::bit_ceil(static_cast<size_t>(break_even_seconds * rate * 1e9)));
}

/// Looking for repeats where history is off holds a lane up, which a longer call hides.
inline constexpr size_t least_surveyed_bytes_within_host = 8 * mib;

/// In GB/s, for links whose rate is not known.
inline constexpr double presumed_network_rate = 1.25;
inline constexpr double presumed_pcie_rate = 25;
inline constexpr double presumed_fast_link_rate = 370;

}  // namespace venturi::tuning
