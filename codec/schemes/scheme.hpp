// What a scheme is: a struct of team code (see codec/team.hpp), listed in registry.hpp.
//
//   id                  its number in frames
//   name                as users type it
//   speed               of the slower of encoding and decoding
//   handicap            the percent that is added to its estimates, for being slow
//   takes(type)         whether a tile of this scheme may have the element type
//   competes_for(type)  whether `auto` considers it for data of the type
//
//   Offer offer(Team&, const Contest&)
//       Estimates the payload of the scratch's tile, which it leaves as it is. Ends in a barrier,
//       if it used the scratch's other parts.
//   u32 encode(Team&, const Offer&, u32 bytes)
//       Makes the payload, padded with zeros, and leaves the tile as it is. Returns its bytes, or
//       no_fit if that would be more than payload_room(bytes).
//   Fault decode(Team&, ElementType, u32 payload_bytes, u32 bytes)
//       The reverse. It trusts nothing in the payload.
//
// A barrier comes before and after encode() and decode().
#pragma once

#include "codec/stages/bit_stream.hpp"

namespace venturi::codec {

inline constexpr u32 max_schemes = 16;

/// In GB/s, roughly what docs/benchmarks.md has for an H100 and its host.
struct Speed {
  double per_sm;
  double per_core;
};

struct Offer {
  u32 bytes = no_fit;
  ElementType type = ElementType::u8;
  u32 hint = 0;  ///< For the scheme's own encode().
};

struct Contest {
  ElementType type;  ///< If it is bytes, an offer may take the tile for any type.
  u32 bytes;
  bool contested;            ///< If not, the estimate does not matter.
  u32 to_beat;               ///< The best so far, with its handicap.
  u32 earlier[max_schemes];  ///< The estimates so far, by scheme.
  bool is_hurried;  ///< A core has to keep up with a link for which only floats are fast enough.

  /// Whether the tile may be taken for elements of `other`.
  [[nodiscard]] VENTURI_TEAM bool allows(ElementType other) const {
    return (other == type || is_bytes(type)) && (bytes & (element_bytes(other) - 1)) == 0;
  }

  /// Whether so little is left to gain that a slow scheme need not look.
  [[nodiscard]] VENTURI_TEAM bool is_settled() const { return to_beat < bytes / 6; }

  [[nodiscard]] VENTURI_TEAM u32 estimate_of(Scheme scheme) const {
    return earlier[static_cast<u32>(scheme)];
  }
};

VENTURI_TEAM void keep_better(Offer& best, const Offer& other) {
  if (other.bytes < best.bytes) best = other;
}

}  // namespace venturi::codec
