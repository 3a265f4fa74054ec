// Text that repeats itself, such as tables and logs: the lz4 scheme's payload in a prefix code.
#pragma once

#include "codec/schemes/huffman.hpp"
#include "codec/schemes/lz4.hpp"

namespace venturi::codec {

struct Lz4HuffmanScheme {
  static constexpr Scheme id{6};
  static constexpr const char* name = "lz4-huffman";
  static constexpr Speed speed{.per_sm = 0.3, .per_core = 0.08};
  static constexpr u32 handicap = 10;

  static VENTURI_SHARED constexpr bool takes(ElementType type) { return type == ElementType::u8; }
  static VENTURI_SHARED constexpr bool competes_for(ElementType type) { return !is_float(type); }

  /// The two gains overlap, and tokens and distances are less skewed than text. So only half of the
  /// code's gain counts, and at most a quarter.
  static VENTURI_TEAM Offer offer(Team& /*team*/, const Contest& contest) {
    if (!contest.contested) return {contest.bytes};
    const u32 block = contest.estimate_of(Lz4Scheme::id);
    const u32 coded = contest.estimate_of(HuffmanScheme::id);
    if (block >= contest.bytes || coded >= contest.bytes) return {};
    constexpr u32 table_bytes = 128;
    const u32 share = greatest((contest.bytes + coded) / 2, contest.bytes * 3 / 4);
    return {block * share / contest.bytes + table_bytes};
  }

  static VENTURI_TEAM u32 encode(Team& team, const Offer& /*offer*/, u32 bytes) {
    const u32 end = Lz4Scheme::encode_block(team, bytes);
    if (end == no_fit) return no_fit;
    team.sync();
    return payload_bytes_for(
        prefix_code::encode(team, team.scratch.payload, end, 8 * payload_room(bytes)));
  }

  static VENTURI_TEAM Fault decode(Team& team, ElementType /*type*/, u32 payload_bytes, u32 bytes) {
    const u32 count = prefix_code::decoded_count(team);
    const Fault fault = prefix_code::decode(team, payload_bytes, team.scratch.payload);
    if (fault != Fault::none) return fault;
    team.sync();
    return Lz4Scheme::block_end(team) == count ? Lz4Scheme::decode_block(team, bytes)
                                               : Fault::bad_lz4_block;
  }
};

}  // namespace venturi::codec
