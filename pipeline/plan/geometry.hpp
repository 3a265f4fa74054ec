// The sizes of a communicator's rings, which every rank works out alike.
#pragma once

#include <functional>

#include "pipeline/plan/plan.hpp"

namespace venturi {

/// The counters of rings start here, so that every communicator crosses their wrap-around early.
inline constexpr u64 first_sequence = ~u64{0} - 5;

struct Geometry {
  static constexpr size_t usual_slots = 4;
  static constexpr size_t slot_header_bytes = 128;
  static constexpr size_t mailbox_header_bytes = 4 * kib;

  int rank = 0;
  int ranks = 1;
  u32 loops = 0;          ///< See loop_peer().
  bool verifies = false;  ///< Frames have checksums.
  /// Mailboxes hold only the slots' headers, and those do not cross the link.
  bool has_frames_apart = false;
  size_t slots = usual_slots;   ///< Of a ring: a power of two.
  size_t chunk_bytes = 0;       ///< A whole number of tiles.
  size_t slot_bytes = 0;        ///< Holds a header and any frame of a chunk.
  size_t reply_slot_bytes = 0;  ///< Holds a header and a chunk's digests.
  /// Looking for the type in plain bytes takes a GPU long, and a slower kernel at both ends.
  size_t least_searched_bytes = 0;

  [[nodiscard]] VENTURI_SHARED bool is_loop(int peer) const {
    return peer == rank || peer >= ranks;
  }

  /// The ranks, and the loops that follow them.
  [[nodiscard]] size_t peers() const {
    return static_cast<size_t>(ranks) + greatest(loops, 1U) - 1;
  }

  /// Whether `auto` leaves a stage raw on a device-paced link, as all its ranks know.
  [[nodiscard]] VENTURI_SHARED bool leaves_raw(ElementType type, u64 stage_bytes) const {
    return is_bytes(type) && stage_bytes < least_searched_bytes;
  }

  /// Of all channels, in one direction between two ranks.
  [[nodiscard]] size_t rings_bytes() const {
    return slots * ((channel_count - 1) * slot_bytes + reply_slot_bytes);
  }

  /// The slots are a power of two, so their numbers survive the wrap-around.
  [[nodiscard]] VENTURI_SHARED size_t slot_index(Channel channel, u64 sequence) const {
    return static_cast<size_t>(channel) * slots + (sequence & (slots - 1));
  }

  [[nodiscard]] VENTURI_SHARED size_t slot_bytes_of(Channel channel) const {
    return channel == Channel::reply ? reply_slot_bytes : slot_bytes;
  }

  /// Among those rings, of which `reply` is the last.
  [[nodiscard]] VENTURI_SHARED size_t slot_offset(Channel channel, u64 sequence) const {
    return slot_index(channel, 0) * slot_bytes + (sequence & (slots - 1)) * slot_bytes_of(channel);
  }

  /// With its frames, in whole pages of any machine.
  [[nodiscard]] size_t mailbox_bytes() const {
    return round_up(mailbox_header_bytes + rings_bytes(), 64 * kib);
  }
};

/// A rank's staging with a geometry.
using Footprint = std::function<size_t(const Geometry&)>;

/// `geometry` with the largest chunks, up to `max_chunk_bytes`, whose footprint is within
/// `staging_bytes`. Throws if not even one tile is.
Geometry fit_geometry(Geometry geometry, size_t max_chunk_bytes, size_t staging_bytes,
                      const Footprint& footprint);

/// A fitted geometry whose rings hold about as much, in chunks of less than twice `least_bytes`.
Geometry split_slots(Geometry geometry, size_t least_bytes, size_t staging_bytes,
                     const Footprint& footprint);

}  // namespace venturi
