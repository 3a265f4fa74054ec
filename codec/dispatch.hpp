// Chooses a tile's scheme, and runs the scheme that a choice or a frame names. This is team code.
#pragma once

#include "codec/last_choice.hpp"

namespace venturi::codec {

struct Choice {
  Scheme scheme = Scheme::raw;
  Offer offer;
  Offer floats;  ///< The float scheme's, if it promises a gain. Not so for sparse tiles, whose
                 ///< samples say little.

  /// Turns to the float scheme if the chosen one's payload has fallen behind its offer.
  VENTURI_TEAM void reconsider(u32 payload_bytes) {
    if (scheme == Scheme::floats || payload_bytes <= floats.bytes) return;
    scheme = Scheme::floats;
    offer = floats;
  }
};

/// Whether the choice is the float scheme, or raw if that is no shorter, without a look at the
/// tile.
VENTURI_TEAM bool is_plain_floats(SchemeSet candidates, ElementType type, u32 bytes) {
  if (is_binned(type) || type == ElementType::i8)
    return candidates == only(Scheme::floats) && bytes == tile_bytes;
  return (candidates & only(Scheme::floats)) != 0 && is_float(type) &&
         (bytes & (element_bytes(type) - 1)) == 0 &&
         (candidates == only(Scheme::floats) || sample_count(bytes) == 0);
}

/// Takes the best offer for the scratch's tile.
VENTURI_TEAM Choice choose_scheme(Team& team, SchemeSet candidates, ElementType type, u32 bytes,
                                  bool is_hurried = false) {
  Choice choice;
  if (sample_count(bytes) == 0) return choice;
  Contest contest{type, bytes, count_ones(u32{candidates}) > 1, 2 * tile_bytes, {}, is_hurried};
  // Of the many offers for bytes, one often gains a little by chance.
  if (is_bytes(type) && contest.contested) contest.to_beat = bytes - bytes / 32;
  for_each_scheme([&]<class S>(S) VENTURI_INLINED {
    u32& estimate = contest.earlier[static_cast<u32>(S::id)];
    estimate = no_fit;
    if ((candidates & only(S::id)) == 0) return;
    const Offer offer = S::offer(team, contest);
    estimate = offer.bytes;
    if (S::id == Scheme::floats && estimate < bytes && estimate > bytes / 4) choice.floats = offer;
    if (estimate == no_fit || estimate * (100 + S::handicap) / 100 >= contest.to_beat) return;
    choice.scheme = S::id;
    choice.offer = offer;
    contest.to_beat = estimate * (100 + S::handicap) / 100;
  });
  return choice;
}

VENTURI_TEAM bool is_float_tile(const TileEntry& entry) {
  return entry.scheme == Scheme::floats && FloatScheme::takes(entry.type);
}

// The two below leave the float scheme to their callers.

/// Makes the payload of the scratch's tile, and returns its bytes or no_fit. Ends in a barrier.
VENTURI_TEAM u32 encode_choice(Team& team, const Choice& choice, u32 bytes) {
  u32 payload_bytes = no_fit;
  team.sync();
  for_each_scheme([&]<class S>(S) VENTURI_INLINED {
    if constexpr (S::id != Scheme::floats) {
      if (choice.scheme == S::id) payload_bytes = S::encode(team, choice.offer, bytes);
    }
  });
  team.sync();
  return payload_bytes;
}

/// Turns the scratch's payload, whose entry passed check_entry(), into its tile. Ends in a barrier.
VENTURI_TEAM Fault decode_entry(Team& team, const TileEntry& entry, u32 bytes) {
  Fault fault = Fault::unknown_scheme;
  for_each_scheme([&]<class S>(S) VENTURI_INLINED {
    if constexpr (S::id != Scheme::floats) {
      if (entry.scheme != S::id || !S::takes(entry.type)) return;
      const bool whole = (bytes & (element_bytes(entry.type) - 1)) == 0;
      fault = whole ? S::decode(team, entry.type, entry.payload_units * frame_unit, bytes)
                    : Fault::bad_tile_header;
    }
  });
  team.sync();
  return fault;
}

}  // namespace venturi::codec
