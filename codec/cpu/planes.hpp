// Planes on the CPU: columns of one byte a value, packed at a fixed width and back.
#pragma once

#include <array>

#include "codec/frame.hpp"

namespace venturi::codec::cpu {

/// The bytes that a column must have beyond its values, since loops work on whole groups.
inline constexpr u32 column_slack = 64;

using Column = std::array<u8, tile_bytes + column_slack>;

u8 union_of(const u8* column, u32 count);

/// Writes plane_bytes(count, width) bytes. The lowest `shift` bits must be zeros. Overwrites the
/// column and its slack.
void pack_plane(u8* column, u32 count, u32 width, u32 shift, u8* plane);

void unpack_plane(const u8* plane, u32 count, u32 width, u32 shift, u8* column);

}  // namespace venturi::codec::cpu
