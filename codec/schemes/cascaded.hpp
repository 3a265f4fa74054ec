// Integers as one column. The bits of floats go the same way, which predicts smooth and repeating
// ones from their neighbours.
#pragma once

#include "codec/schemes/scheme.hpp"
#include "codec/stages/column_estimate.hpp"
#include "codec/stages/column_reader.hpp"
#include "codec/stages/column_writer.hpp"

namespace venturi::codec {

struct CascadedScheme {
  static constexpr Scheme id{2};
  static constexpr const char* name = "cascaded";
  static constexpr Speed speed{.per_sm = 2.5, .per_core = 0.12};
  static constexpr u32 handicap = 1;

  static VENTURI_SHARED constexpr bool takes(ElementType type) {
    return type == unsigned_type(element_bytes(type));
  }

  static VENTURI_SHARED constexpr bool competes_for(ElementType type) {
    return !is_float(type) || element_bytes(type) >= 4;
  }

  static VENTURI_TEAM Offer offer(Team& team, const Contest& contest) {
    Offer best;
    if (contest.contested && is_float(contest.type) && is_noise(team, contest)) return best;
    VENTURI_ROLLED
    for (u32 size = 1; size <= 8; size *= 2) {
      if ((!is_bytes(contest.type) && size != element_bytes(contest.type)) ||
          (contest.bytes & (size - 1)) != 0)
        continue;
      const ColumnEstimate column = with_word(size, [&]<class Word>(Word) VENTURI_INLINED {
        const u8* const tile = team.scratch.tile;
        return estimate_column<Word>(team, contest.bytes, [tile](u32 index) -> Wide<Word> {
          return read<Word>(tile + index * sizeof(Word));
        });
      });
      keep_better(best, {column.bytes, unsigned_type(size), column.order});
    }
    return best;
  }

  static VENTURI_TEAM u32 encode(Team& team, const Offer& offer, u32 bytes) {
    clear_payload(team);
    return payload_bytes_for(
        with_word(element_bytes(offer.type), [&]<class Word>(Word) VENTURI_INLINED {
          return ColumnWriter<Word>(team, bytes / sizeof(Word), offer.hint)
              .write(0, 8 * payload_room(bytes), [](Wide<Word> value) { return value; });
        }));
  }

  static VENTURI_TEAM Fault decode(Team& team, ElementType type, u32 payload_bytes, u32 bytes) {
    return with_word(element_bytes(type), [&]<class Word>(Word) VENTURI_INLINED {
      Each<Share<Word>> values{};
      ColumnReader<Word> reader(team, bytes / sizeof(Word), 0, 8 * payload_bytes);
      const Fault fault = reader.read(values);
      if (fault != Fault::none) return fault;
      for (const u32 t : team.threads()) values[t].store(team.scratch.tile, t);
      return payload_bytes_for(reader.end()) == payload_bytes ? Fault::none : Fault::bad_tile_size;
    });
  }

 private:
  /// A quick look that spares tensors the estimate: do neighbours differ in nearly all their bits?
  static VENTURI_TEAM bool is_noise(Team& team, const Contest& contest) {
    constexpr u32 useful_bits = 6;
    const u32 size = element_bytes(contest.type);
    Each<u32> widths;  // Of the differences, above their number.
    for (const u32 t : team.threads()) {
      widths[t] = 0;
      if (!has_sample(t, contest.bytes)) continue;
      const u8* const top_half = team.scratch.tile + sample_offset(t) + 4;
      const auto value = read<u32>(top_half);
      const auto previous = read<u32>(top_half - size);
      // Zeros are the float scheme's business too, unless there is nothing else.
      if (value == 0 || previous == 0) continue;
      widths[t] = ColumnOf<u32>::width_of(ColumnOf<u32>::signed_of(value - previous)) << 16 | 1;
    }
    const u32 total = team.sum(widths);
    return total >> 16 > (32 - useful_bits) * (total & 0xFFFF);
  }
};

}  // namespace venturi::codec
