// The schemes as the rest of the library sees them: their names and their speeds.
#pragma once

#include <span>
#include <string_view>

#include "codec/job.hpp"

namespace venturi::codec {

/// By the values of Codec.
std::span<const std::string_view> codec_names();

/// Throws an invalid-argument error that starts with `what`, and lists the codecs.
Codec parse_codec(std::string_view what, std::string_view text);

/// The GB/s of raw bytes that a scheme is taken to reach on so many SMs, or with 0 on one core.
double nominal_rate(Scheme scheme, size_t sms);

/// A scheme that only draws level with a link gains nothing, and keeps a faster one from gaining.
inline constexpr double headroom = 1.5;

/// The schemes that outrun a link of `gigabytes_per_second` on so many SMs, or with 0 on one core.
SchemeSet schemes_that_outrun(double gigabytes_per_second, size_t sms);

/// What a GPU may make of the work's tiles, apart from raw ones.
SchemeSet gpu_candidates(Work work);

/// Whether frames of this codec and type can have more than raw tiles and float tiles of that very
/// type. If not, kernels without the other schemes serve, which are faster.
bool needs_all_schemes(Codec codec, ElementType type);

}  // namespace venturi::codec

namespace venturi {

inline std::string_view name_of(Codec choice) {
  return codec::codec_names()[static_cast<size_t>(choice)];
}

inline Options resolve_options(const OptionOverrides& overrides) {
  return resolve_options(overrides, codec::codec_names());
}

}  // namespace venturi
