// Applies a delta to its base. This is team code, and trusts nothing in the payload.
#pragma once

#include "codec/delta/layout.hpp"
#include "codec/stages/column.hpp"

namespace venturi::codec {

/// Each thread takes a *batch* of changes in a row.
template <class Word>
class DeltaReader {
 public:
  VENTURI_TEAM DeltaReader(Team& team, u32 payload_bytes, u8* tile)
      : team_(team), payload_bytes_(payload_bytes), tile_(tile) {}

  VENTURI_TEAM Fault apply(u32 elements) {
    const u32 header = get_bits<u32>(team_, 0, DeltaLayout::marks);
    const u32 changes = lowest_bits(header, DeltaLayout::changes_bits);
    const u32 amount_bits = header >> DeltaLayout::changes_bits;
    if (changes == 0 || changes > elements || amount_bits >= word_bits)
      return Fault::bad_tile_header;
    layout_ = {elements, changes, amount_bits};
    if (layout_.stops > 8 * payload_bytes_) return Fault::bad_tile_size;
    digits_ = layout_.digits(payload_bytes_);
    batch_ = greatest(ceil_div(changes, team_threads), least_batch);
    if ((layout_.has_marks() && !find_batches(DeltaLayout::marks, layout_.lows, marks_after())) ||
        !find_batches(layout_.stops, digits_, stops_after())) {
      return Fault::bad_delta;
    }
    team_.sync();
    Each<u32> failed{};
    for (const u32 t : team_.threads()) {
      if (t * batch_ >= changes) break;
      failed[t] = apply_batch(t) ? 0 : 1;
    }
    return team_.sum(failed) == 0 ? Fault::none : Fault::bad_delta;
  }

 private:
  using Amount = Wide<Word>;

  static constexpr u32 word_bits = 8 * sizeof(Word);
  /// Where threads take turns, it is quicker for few to do the work.
  static constexpr u32 least_batch = on_gpu ? 1 : 64;
  /// The others wait for a thread that goes through a slice's ones, so on a GPU those are short.
  static constexpr u32 slice_unit = on_gpu ? 4 : 32;

  // For each batch, the bit that follows the last one of the batch before.
  [[nodiscard]] VENTURI_TEAM u32* marks_after() const { return team_.scratch.histogram; }
  [[nodiscard]] VENTURI_TEAM u32* stops_after() const { return marks_after() + team_threads; }

  /// Fills one of those two. Returns whether the bits have a one for each change.
  VENTURI_TEAM bool find_batches(u32 begin, u32 end, u32* after) {
    const u32 slice = round_up(ceil_div(end - begin, team_threads), slice_unit);
    const auto for_words = [&](u32 t, auto visit) VENTURI_INLINED {
      const u32 slice_end = least(begin + (t + 1) * slice, end);
      VENTURI_ROLLED
      for (u32 at = begin + t * slice; at < slice_end; at += 32)
        visit(at, get_bits<u32>(team_, at, least(slice_end - at, 32U)));
    };
    Each<u32> ones{};
    for (const u32 t : team_.threads()) {
      if (begin + t * slice >= end) break;
      for_words(t, [&](u32 /*at*/, u32 word) { ones[t] += count_ones(word); });
    }
    if (team_.scan(ones) != layout_.changes) return false;
    for (const u32 t : team_.threads()) {
      if (begin + t * slice >= end) break;
      if (t == 0) after[0] = begin;
      u32 seen = ones[t];
      u32 next = (batch_ == 1 ? seen : seen / batch_) + 1;
      for_words(t, [&](u32 at, u32 word) VENTURI_INLINED {
        for (; next * batch_ <= seen + count_ones(word) && next < team_threads; ++next) {
          for (; seen + 1 < next * batch_; ++seen) word &= word - 1;
          after[next] = at + trailing_zeros(word) + 1;
        }
        seen += count_ones(word);
      });
    }
    return true;
  }

  [[nodiscard]] VENTURI_TEAM u32 place_of(u32 change, u32 mark) const {
    return layout_.place_of(change, mark) |
           get_bits<u32>(team_, layout_.lows_of(change), layout_.place_bits);
  }

  /// Moves `mark` to the next one, which there is.
  VENTURI_TEAM u32 next_place(u32 change, u32& mark) const {
    if (!layout_.has_marks()) return change;
    while (peek_bits<u32>(team_, mark + 1) == 0) mark += 32;
    mark += trailing_zeros(peek_bits<u32>(team_, mark + 1)) + 1;
    return place_of(change, mark);
  }

  [[nodiscard]] VENTURI_TEAM bool apply_batch(u32 thread) const {
    const u32 first = thread * batch_;
    u32 mark = layout_.has_marks() ? marks_after()[thread] - 1 : 0;
    u32 least_place = layout_.has_marks() && first > 0 ? place_of(first - 1, mark) + 1 : 0;
    u32 stop = stops_after()[thread];
    for (u32 change = first; change < least(first + batch_, layout_.changes); ++change) {
      const u32 place = next_place(change, mark);
      const auto stops = get_bits<Amount>(team_, stop, word_bits);
      if (place < least_place || place >= layout_.elements || stops == 0) return false;
      const u32 length = trailing_zeros(stops) + 1;
      const Amount high = get_bits<Amount>(team_, digits_ + (stop - layout_.stops), length) +
                          low_bits<Amount>(length) - 1;
      const auto low = get_bits<Amount>(team_, layout_.lows_of(change) + layout_.place_bits,
                                        layout_.amount_bits);
      u8* const element = tile_ + place * sizeof(Word);
      write(element, moved_by(read<Word>(element), high << layout_.amount_bits | low));
      least_place = place + 1;
      stop += length;
    }
    return true;
  }

  Team& team_;
  u32 payload_bytes_;
  u8* tile_;
  DeltaLayout layout_;
  u32 digits_ = 0;
  u32 batch_ = 0;
};

/// Changes `tile` by the scratch's payload, which is not empty and whose entry passed
/// check_delta_entry(). A barrier must come before, and if it succeeds it ends in one.
VENTURI_TEAM Fault apply_delta(Team& team, const TileEntry& entry, u8* tile, u32 bytes) {
  return with_word(element_bytes(entry.type), [&]<class Word>(Word) VENTURI_INLINED {
    return DeltaReader<Word>(team, entry.payload_units * frame_unit, tile)
        .apply(bytes / sizeof(Word));
  });
}

}  // namespace venturi::codec
