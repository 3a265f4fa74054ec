// Bytes that repeat earlier ones: the length of a standard LZ4 block, and the block. The CPU leaves
// the block to liblz4.
#pragma once

#ifndef __CUDACC__
#include <lz4.h>
#endif

#include "codec/schemes/scheme.hpp"
#include "codec/stages/lz4_decoder.hpp"
#include "codec/stages/lz4_encoder.hpp"
#include "codec/stages/sample.hpp"

namespace venturi::codec {

struct Lz4Scheme {
  static constexpr Scheme id{5};
  static constexpr const char* name = "lz4";
  static constexpr Speed speed{.per_sm = 0.4, .per_core = 0.3};
  static constexpr u32 handicap = 10;

  /// Where the block starts in the payload.
  static constexpr u32 block_start = sizeof(u16);

  static VENTURI_SHARED constexpr bool takes(ElementType type) { return type == ElementType::u8; }

  /// Tensors do not repeat themselves, and looking for that would slow them down.
  static VENTURI_SHARED constexpr bool competes_for(ElementType type) {
    return !is_float(type) || type == ElementType::f64;
  }

  /// Notes where each aligned word first occurs, and looks there for the match around each sample.
  static VENTURI_TEAM Offer offer(Team& team, const Contest& contest) {
    const u32 bytes = contest.bytes;
    if (!contest.contested) return {bytes};
    if (contest.is_settled()) return {};
    clear_payload(team);
    team.sync();
    VENTURI_UNROLLED
    for (u32 row = 0; row < tile_bytes; row += 4 * team_threads) {
      for (const u32 t : team.threads()) {
        const u32 position = row + 4 * t;
        if (position + 4 > bytes) continue;
        atomic_max(lz4::table_entry(team, read<u32>(team.scratch.tile + position)), ~position);
      }
    }
    team.sync();
    Each<u32> costs;
    for (const u32 t : team.threads()) {
      constexpr u32 literal_cost = sample_bytes * 8 * one_bit;
      costs[t] = 0;
      if (!has_sample(t, bytes)) continue;
      const u32 length = match_around(team, sample_offset(t) + t % 4, bytes);
      costs[t] = length < lz4::min_match ? literal_cost : literal_cost * match_bytes / length;
    }
    return {extrapolated(team.sum(costs), bytes) + frame_unit};
  }

  static VENTURI_TEAM u32 encode(Team& team, const Offer& /*offer*/, u32 bytes) {
    const u32 end = encode_block(team, bytes);
    return end == no_fit ? no_fit : round_up(end, frame_unit);
  }

  static VENTURI_TEAM Fault decode(Team& team, ElementType /*type*/, u32 payload_bytes, u32 bytes) {
    if (round_up(block_end(team), frame_unit) != payload_bytes) return Fault::bad_tile_size;
    return decode_block(team, bytes);
  }

  /// Writes the payload, and returns where it ends without its padding.
  static VENTURI_TEAM u32 encode_block(Team& team, u32 bytes) {
    if (payload_room(bytes) == 0) return no_fit;
#ifdef __CUDACC__
    const u32 end = lz4::Encoder(team, bytes).encode(block_start, payload_room(bytes));
    if (end == no_fit) return no_fit;
#else
    const int size = LZ4_compress_default(
        text(team.scratch.tile), text(team.scratch.payload + block_start), static_cast<int>(bytes),
        static_cast<int>(payload_room(bytes) - block_start));
    if (size <= 0) return no_fit;
    const u32 end = block_start + static_cast<u32>(size);
    std::memset(team.scratch.payload + end, 0, frame_unit);
#endif
    for (const u32 t : team.threads()) {
      if (t == 0) write(team.scratch.payload, static_cast<u16>(end - block_start));
    }
    return end;
  }

  static VENTURI_TEAM u32 block_end(const Team& team) {
    return block_start + read<u16>(team.scratch.payload);
  }

  /// The payload must hold block_end() bytes.
  static VENTURI_TEAM Fault decode_block(Team& team, u32 bytes) {
#ifdef __CUDACC__
    const bool valid = lz4::Decoder(team, block_start, block_end(team)).decode(bytes);
#else
    const bool valid =
        LZ4_decompress_safe(text(team.scratch.payload + block_start), text(team.scratch.tile),
                            static_cast<int>(block_end(team) - block_start),
                            static_cast<int>(bytes)) == static_cast<int>(bytes);
#endif
    return valid ? Fault::none : Fault::bad_lz4_block;
  }

 private:
  /// A token and a distance.
  static constexpr u32 match_bytes = 3;
  /// How far the estimate follows a match each way.
  static constexpr u32 reach = 16;

  static char* text(u8* bytes) { return reinterpret_cast<char*>(bytes); }

  /// The length of a match that covers byte `position`, or less than the shortest one's.
  static VENTURI_TEAM u32 match_around(const Team& team, u32 position, u32 bytes) {
    u32 distance = 0;
    VENTURI_UNROLLED
    for (u32 back = 0; back < 4; ++back) {
      const u32 word = lz4::four_bytes(team, position - back);
      const u32 source = ~read<u32>(lz4::table_entry(team, word));
      if (source < position - back && read<u32>(team.scratch.tile + source) == word)
        distance = position - back - source;
    }
    if (distance == 0) return 0;
    const u32 source = position - distance;
    u32 before = 0;
    VENTURI_ROLLED
    for (; before < reach && before + 4 <= source; before += 4) {
      const u32 difference =
          lz4::four_bytes(team, source - before - 4) ^ lz4::four_bytes(team, position - before - 4);
      if (difference == 0) continue;
      before += (32 - bit_length(difference)) / 8;
      break;
    }
    return before + lz4::common_length(team, source, position, least(+reach, bytes - position));
  }
};

}  // namespace venturi::codec
