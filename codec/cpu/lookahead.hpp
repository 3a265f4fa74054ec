// Fetches what the next tile will need from memory, a little at a time, while this one is computed.
#pragma once

#include "base/portable.hpp"

namespace venturi::codec::cpu {

/// It never dereferences its addresses, so they may lie beyond their buffers.
class Lookahead {
 public:
  Lookahead() = default;
  Lookahead(const void* input, const void* output)
      : input_(reinterpret_cast<uintptr_t>(input)), output_(reinterpret_cast<uintptr_t>(output)) {}

  void step() {
    if (input_ == 0) return;
    __builtin_prefetch(reinterpret_cast<const void*>(input_), 0, 2);
    __builtin_prefetch(reinterpret_cast<const void*>(output_), 0, 2);
    input_ += line_bytes;
    output_ += line_bytes;
  }

 private:
  static constexpr size_t line_bytes = 64;

  uintptr_t input_ = 0;
  uintptr_t output_ = 0;
};

}  // namespace venturi::codec::cpu
