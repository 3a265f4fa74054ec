// The float scheme on the CPU.
#pragma once

#include "codec/cpu/lookahead.hpp"
#include "codec/frame.hpp"

namespace venturi::codec::cpu {

/// Writes a tile's payload and returns its size, or returns 0 if a raw tile would be no larger.
/// `payload` must have the room of a raw one.
u32 encode_float_tile(ElementType type, const u8* tile, u32 bytes, u8* payload,
                      Lookahead lookahead);

/// Decodes a payload whose entry passed check_entry().
Fault decode_float_tile(ElementType type, const u8* payload, u32 payload_bytes, u8* tile, u32 bytes,
                        Lookahead lookahead);

}  // namespace venturi::codec::cpu
