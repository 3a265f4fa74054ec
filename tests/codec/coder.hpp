// Runs codec jobs on host data, with the CPU or the GPU.
#pragma once

#include "codec/job.hpp"
#include "tests/harness/harness.hpp"

namespace venturi::test {

struct Input {
  Bytes bytes;
  bool is_frame = false;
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

/// The frame with its payloads in the order of their tiles, as the CPU writes it.
Bytes in_tile_order(const Bytes& frame);

}  // namespace venturi::test
