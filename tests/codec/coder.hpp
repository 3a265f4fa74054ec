// Runs codec jobs on host data, with the CPU or the GPU.
#pragma once

#include "codec/catalog.hpp"
#include "tests/harness/harness.hpp"

namespace venturi::test {

struct Input {
  Bytes bytes;
  bool is_frame = false;
  u64 factor = 0;
};

struct Outputs {
  Bytes buffer;
  Bytes frame;
};

struct Coder {
  MemorySpace space = memory_under_test();
  size_t misalignment = 0;  ///< Of buffers, in bytes.

  /// `work` has no pointers; the two flags ask for its outputs.
  [[nodiscard]] Outputs run(codec::Work work, const std::vector<Input>& inputs, bool to_buffer,
                            bool to_frame) const;

  [[nodiscard]] Bytes encode(ElementType type, const Bytes& data,
                             Codec codec = Codec::automatic) const {
    return run({.bytes = data.size(), .type = type, .codec = codec}, {{data}}, false, true).frame;
  }

  [[nodiscard]] Bytes decode(const Bytes& frame, size_t bytes) const {
    return run({.bytes = bytes}, {{frame, true}}, true, false).buffer;
  }
};

inline const Coder cpu_coder{MemorySpace::host};

/// The codecs that name a scheme, and `auto`.
std::vector<Codec> compressing_codecs();

inline Codec codec_named(std::string_view name) {
  return codec::parse_codec("a test's codec", name);
}

codec::TileEntry entry_of(const Bytes& frame, u64 tile);
Bytes payload_of(const Bytes& frame, u64 tile);

/// A frame of one tile of `bytes`. The payload is padded.
Bytes frame_with(Codec codec, ElementType type, Bytes payload, size_t bytes);

/// Empty if each tile of the frame is what the CPU makes of it alone, and so with the whole search.
/// LZ4 blocks are left out, since the GPU finds other matches than liblz4.
std::string tile_difference(const Bytes& frame, ElementType type, const Bytes& data,
                            Codec codec = Codec::automatic);

}  // namespace venturi::test
