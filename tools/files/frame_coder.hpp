// Turns blocks of host memory into frames and back, on the CPU or on the GPU.
#pragma once

#include <memory>
#include <span>

#include "base/memory.hpp"
#include "codec/job.hpp"
#include "tools/files/field_code.hpp"

namespace venturi::files {

/// A result stays valid until the next call.
class FrameCoder {
 public:
  /// For blocks of up to `max_bytes`. With `device` as the space, the current GPU works.
  FrameCoder(MemorySpace space, size_t max_bytes);
  ~FrameCoder();
  FrameCoder(const FrameCoder&) = delete;
  FrameCoder& operator=(const FrameCoder&) = delete;

  /// `work` gives the type and the choice of schemes. A `base` is as long as the block.
  std::span<const u8> encode(std::span<const u8> block, codec::Work work,
                             std::span<const u8> base = {});

  /// The same, or under `auto` a field code if that is shorter. See Segment for `group_bytes`.
  std::span<const u8> encode_for_file(std::span<const u8> block, const codec::Work& work,
                                      std::span<const u8> base, size_t group_bytes);

  /// Takes either. Throws a FrameError for one that is corrupt, or not one of `bytes` and of that
  /// base.
  std::span<u8> decode(std::span<const u8> frame, size_t bytes, std::span<const u8> base = {});

 private:
  class Gpu;

  /// Runs a job from `input` to the result, and returns the size of the frame if it makes one.
  size_t run(codec::Work work, std::span<const u8> input, std::span<const u8> base, bool decodes);

  Block result_;
  FieldCoder fields_;
  std::unique_ptr<Gpu> gpu_;
};

}  // namespace venturi::files
