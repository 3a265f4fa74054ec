// Finds where a piece's elements start, and their byte order, if no header tells.
#pragma once

#include "tools/files/piece_reader.hpp"

namespace venturi::files {

/// Bytes whose elements are aligned to their start, and have one byte order.
struct Run {
  std::span<u8> bytes;
  size_t reversed_bytes = 0;  ///< The size of an element if they are big-endian.
};

/// They make up the piece, and depend on nothing else.
std::vector<Run> runs_in(const Piece& piece);

/// Turns a big-endian run into a little-endian one, and back. A ragged end stays as it is.
void reverse_elements(const Run& run);

}  // namespace venturi::files
