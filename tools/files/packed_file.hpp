// Packed files: a header, and blocks that each hold one frame. docs/format.md specifies them.
#pragma once

#include "tools/files/block_queue.hpp"
#include "tools/files/piece_reader.hpp"

namespace venturi::files {

/// The format allows no larger block, so a reader's memory does not depend on what a file says.
inline constexpr size_t max_block_bytes = 8 * mib;

void pack(PieceReader& pieces, Codec codec, BlockQueue& queue, Sink& sink);

/// Writes only blocks that have passed their checksums. Throws an error that names the source and
/// what is wrong with it.
void unpack(Source& source, BlockQueue& queue, Sink& sink);

}  // namespace venturi::files
