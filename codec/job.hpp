// One pass over a chunk: take it from buffers or frames, reduce if there are several, and put the
// result in a buffer, a frame or both. Encoding, decoding and copying are its special cases.
#pragma once

#include <span>

#include "base/element_type.hpp"
#include "base/options.hpp"
#include "codec/frame.hpp"

namespace venturi::codec {

struct Operand {
  static constexpr u64 plain = ~u64{0};

  const u8* data;
  u64 frame_bytes = plain;  ///< The length of the frame at `data`, or `plain` for a buffer.

  [[nodiscard]] VENTURI_SHARED bool is_frame() const { return frame_bytes != plain; }
};

/// What a job does, apart from its operands.
struct Work {
  u64 bytes = 0;  ///< Raw bytes of each operand, at most max_chunk_bytes.
  ElementType type = ElementType::u8;
  Codec codec = Codec::automatic;
  ReduceOp op = ReduceOp::sum;
  u32 divisor = 1;       ///< Divides the total before it is rounded.
  u8* output = nullptr;  ///< Optional, of any alignment. It may be one of the operands.
  u8* frame = nullptr;   ///< Optional, with room for max_frame_bytes(bytes).

  /// Whether the float scheme is tried on a tile of `tile_size` bytes.
  [[nodiscard]] VENTURI_SHARED bool tries_floats(u32 tile_size) const {
    return codec != Codec::none && is_float(type) && (tile_size & (element_bytes(type) - 1)) == 0;
  }
};

struct Job {
  Work work;
  std::span<const Operand> operands;  ///< At least one, combined in this order.
};

}  // namespace venturi::codec
