#include "codec/frame.hpp"

namespace venturi::codec {

const char* describe(Fault fault) {
  switch (fault) {
    case Fault::truncated: return "it is truncated";
    case Fault::bad_magic: return "it does not start with Venturi's magic number";
    case Fault::unknown_version: return "its format version is unknown to this release";
    case Fault::bad_header: return "its header is corrupt";
    case Fault::wrong_raw_size: return "it holds another number of bytes than expected";
    case Fault::tile_outside_frame: return "a tile lies outside it";
    case Fault::unknown_scheme: return "a tile has an unknown scheme or element type";
    case Fault::bad_tile_header: return "a tile's header is corrupt";
    case Fault::bad_tile_size: return "a tile's size does not match its contents";
    case Fault::bad_zero_map: return "a tile's map of zeros does not match its element count";
    case Fault::bad_exponent_code: return "a tile's exponent codes do not match their counts";
    case Fault::bad_code: return "a tile's prefix code is corrupt";
    case Fault::bad_lz4_block: return "a tile's LZ4 block is corrupt";
    case Fault::bad_checksum: return "what it decodes to does not match its checksum";
    case Fault::bad_delta: return "a tile's list of changes is corrupt";
    case Fault::needs_base: return "it was coded against a base, and none was given";
    case Fault::wrong_base: return "it was coded against another base than the one given";
    default: return "it is corrupt";
  }
}

void throw_if_faulty(Fault fault) {
  if (fault != Fault::none) throw FrameError(fault);
}

}  // namespace venturi::codec
