#include "pipeline/plan/geometry.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "codec/checksum.hpp"

namespace venturi {

Geometry fit_geometry(Geometry geometry, size_t max_chunk_bytes, size_t staging_bytes,
                      const Footprint& footprint) {
  constexpr size_t slot_alignment = 256;
  // NCCL and MPI count a message in an int.
  constexpr size_t largest_chunk_bytes = 1024 * mib;
  if (max_chunk_bytes < codec::tile_bytes || max_chunk_bytes > largest_chunk_bytes) {
    throw Error(Status::invalid_argument, "the chunk size (VENTURI_CHUNK_BYTES) is ",
                max_chunk_bytes, ", but must be from ", codec::tile_bytes, " to ",
                largest_chunk_bytes);
  }
  size_t needed = 0;
  for (size_t tiles = max_chunk_bytes / codec::tile_bytes; tiles > 0; --tiles) {
    geometry.chunk_bytes = tiles * codec::tile_bytes;
    const size_t frame_bytes =
        codec::max_frame_bytes(geometry.chunk_bytes) +
        (geometry.verifies ? codec::checksum_table_bytes(geometry.chunk_bytes) : 0);
    geometry.slot_bytes = round_up(Geometry::slot_header_bytes + frame_bytes, slot_alignment);
    geometry.reply_slot_bytes =
        round_up(Geometry::slot_header_bytes + codec::digest_list_bytes(geometry.chunk_bytes),
                 slot_alignment);
    needed = footprint(geometry);
    if (needed <= staging_bytes) return geometry;
  }
  throw Error(Status::invalid_argument, "the staging limit (VENTURI_STAGING_BYTES) is ",
              staging_bytes, ", but ", geometry.ranks, " ranks need at least ", needed);
}

Geometry split_slots(Geometry geometry, size_t least_bytes, size_t staging_bytes,
                     const Footprint& footprint) {
  const size_t parts = std::bit_floor(std::max<size_t>(geometry.chunk_bytes / least_bytes, 1));
  geometry.slots *= parts;
  return fit_geometry(geometry, geometry.chunk_bytes / parts, staging_bytes, footprint);
}

}  // namespace venturi
