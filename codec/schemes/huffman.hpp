// Bytes of which some are more frequent than others, as in prose.
#pragma once

#include "codec/schemes/scheme.hpp"
#include "codec/stages/prefix_decoder.hpp"
#include "codec/stages/prefix_encoder.hpp"
#include "codec/stages/sample.hpp"

namespace venturi::codec {

struct HuffmanScheme {
  static constexpr Scheme id{4};
  static constexpr const char* name = "huffman";
  static constexpr Speed speed{.per_sm = 2.2, .per_core = 0.12};
  static constexpr u32 handicap = 3;

  static VENTURI_SHARED constexpr bool takes(ElementType type) { return type == ElementType::u8; }
  static VENTURI_SHARED constexpr bool competes_for(ElementType type) { return !is_float(type); }

  static VENTURI_TEAM Offer offer(Team& team, const Contest& contest) {
    if (!contest.contested) return {contest.bytes};
    if (contest.is_settled()) return {};
    const Entropy entropy = sample_entropy(team, contest.bytes, [&](u32 t, auto count) {
      const auto sample = read<u64>(team.scratch.tile + sample_offset(t));
      VENTURI_UNROLLED
      for (u32 i = 0; i < sample_bytes; ++i) count(static_cast<u8>(sample >> (8 * i)));
    });
    // A code takes at least a bit. The rest is for rounding its lengths, and for the tables.
    const u32 cost = greatest(entropy.cost, entropy.symbols * one_bit + entropy.cost / 2);
    return {extrapolated(cost + cost / 64, contest.bytes) + contest.bytes / share_bytes + 64};
  }

  static VENTURI_TEAM u32 encode(Team& team, const Offer& /*offer*/, u32 bytes) {
    return payload_bytes_for(
        prefix_code::encode(team, team.scratch.tile, bytes, 8 * payload_room(bytes)));
  }

  static VENTURI_TEAM Fault decode(Team& team, ElementType /*type*/, u32 payload_bytes, u32 bytes) {
    if (prefix_code::decoded_count(team) != bytes) return Fault::bad_tile_header;
    return prefix_code::decode(team, payload_bytes, team.scratch.tile);
  }
};

}  // namespace venturi::codec
