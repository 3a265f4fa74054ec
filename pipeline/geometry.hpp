// The sizes of a communicator's rings, which every rank works out alike.
#pragma once

#include "pipeline/plan.hpp"

namespace venturi {

struct Geometry {
  static constexpr size_t slots_per_ring = 4;

  int rank = 0;
  int ranks = 1;
  size_t chunk_bytes = 0;  ///< A whole number of tiles.
  size_t slot_bytes = 0;   ///< Holds any frame of a chunk.

  /// Rings to other ranks. As many come from them.
  [[nodiscard]] size_t rings() const { return static_cast<size_t>(ranks - 1) * channel_count; }

  [[nodiscard]] size_t index_of(RingId ring) const {
    const auto other = static_cast<size_t>(ring.peer < rank ? ring.peer : ring.peer - 1);
    return other * channel_count + static_cast<size_t>(ring.channel);
  }

  [[nodiscard]] size_t ring_bytes() const { return slots_per_ring * slot_bytes; }
};

/// The largest chunks, up to `max_chunk_bytes`, with which a rank's staging fits `staging_bytes`.
/// Throws if not even one tile does.
Geometry fit_geometry(int rank, int ranks, size_t max_chunk_bytes, size_t staging_bytes);

}  // namespace venturi
