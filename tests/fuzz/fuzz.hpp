// What the fuzz targets share.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <span>
#include <vector>

#include "codec/cpu/codec.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace venturi::fuzz {

using Bytes = std::vector<u8>;

inline void require(bool condition, const char* claim) {
  if (condition) return;
  std::fprintf(stderr, "not true: %s\n", claim);
  std::abort();
}

/// Nothing if the frame is refused.
inline std::optional<Bytes> decode(std::span<const u8> frame, size_t bytes) {
  Bytes output(bytes);
  const codec::Operand operand{frame.data(), frame.size()};
  try {
    codec::cpu::run({{.bytes = bytes, .output = output.data()}, {&operand, 1}});
    return output;
  } catch (const codec::FrameError&) {
    return std::nullopt;
  }
}

inline Bytes encode(std::span<const u8> data, ElementType type, Codec codec) {
  Bytes frame(codec::max_frame_bytes(data.size()));
  const codec::Operand operand{data.data()};
  const size_t size = codec::cpu::run(
      {{.bytes = data.size(), .type = type, .codec = codec, .frame = frame.data()}, {&operand, 1}});
  return {frame.data(), frame.data() + size};
}

/// The one that the seeds' deltas and packed files are coded against.
inline Bytes usual_base(size_t bytes) {
  Bytes base(bytes);
  for (size_t i = 0; i < bytes; ++i) base[i] = static_cast<u8>(i * i >> 3);
  return base;
}

inline constexpr size_t base_file_bytes = 3000;
inline constexpr size_t field_block_bytes = 1501;

inline Bytes encode_delta(const Bytes& data, const Bytes& base, ElementType type) {
  Bytes frame(codec::max_frame_bytes(data.size()));
  const codec::Operand operand{data.data()};
  frame.resize(codec::cpu::run({{.bytes = data.size(),
                                 .type = type,
                                 .frame = frame.data(),
                                 .base = base.data(),
                                 .base_use = codec::BaseUse::named},
                                {&operand, 1}}));
  return frame;
}

/// In place. Nothing if the frame is refused.
inline std::optional<Bytes> decode_delta(std::span<const u8> frame, Bytes base) {
  try {
    const codec::Operand operand{frame.data(), frame.size()};
    codec::cpu::run({{.bytes = base.size(),
                      .output = base.data(),
                      .base = base.data(),
                      .base_use = codec::BaseUse::named},
                     {&operand, 1}});
    return base;
  } catch (const codec::FrameError&) {
    return std::nullopt;
  }
}

}  // namespace venturi::fuzz
