// The float scheme on the CPU.
#pragma once

#include "codec/frame.hpp"

namespace venturi::codec::cpu {

/// Writes a tile's payload and returns its size, or returns 0 if a raw tile would be no larger.
u32 encode_float_tile(ElementType type, const u8* tile, u32 bytes, u8* payload);

/// Decodes a payload whose entry passed check_entry().
Fault decode_float_tile(ElementType type, const u8* payload, u32 payload_bytes, u8* tile,
                        u32 bytes);

}  // namespace venturi::codec::cpu
