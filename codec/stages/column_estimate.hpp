// Estimates a column from the sample, and chooses its order.
#pragma once

#include "codec/stages/column.hpp"
#include "codec/stages/sample.hpp"

namespace venturi::codec {

struct ColumnEstimate {
  u32 bytes;
  u32 order;
};

/// `element(index)` gives the column's values.
template <class Word, class Element>
class ColumnEstimator {
 public:
  VENTURI_TEAM ColumnEstimator(u32 bytes, Element element) : bytes_(bytes), element_(element) {}

  /// The tile must have a sample.
  VENTURI_TEAM ColumnEstimate estimate(Team& team) const {
    Each<u32> widths[orders], squares[orders];
    Each<Value> any;
    const Value centres[] = {centre(0), centre(1)};
    for (const u32 t : team.threads()) {
      Tally tally[orders] = {};
      any[t] = has_sample(t, bytes_) ? measure(sample_offset(t) / sizeof(Word), centres, tally) : 0;
      VENTURI_UNROLLED
      for (u32 order = 0; order < orders; ++order) {
        widths[order][t] = tally[order].widths;
        squares[order][t] = tally[order].squares;
      }
    }
    VENTURI_UNROLLED
    for (u32 order = 0; order < orders; ++order) {
      team.post_sum(2 * order, widths[order]);
      team.post_sum(2 * order + 1, squares[order]);
    }
    const u32 shift = trailing_zeros(team.bitwise_or(any) | Value{1} << (Column::bits - 1));
    Each<u64> inverse;  // Of a score, above a cost and its order.
    for (const u32 t : team.threads()) {
      inverse[t] = 0;
      if (t >= orders) continue;
      const Tally tally{team.posted_sum(2 * t), team.posted_sum(2 * t + 1)};
      const u32 cost = cost_of(tally, shift);
      inverse[t] =
          ~(u64{cost + tally.widths / one_offset * t * order_handicap} << 32 | cost << 2 | t);
    }
    const auto best = static_cast<u32>(~team.maximum(inverse));
    const u32 order = best & 3;
    return {extrapolated(best >> 2, bytes_) + frame_unit + order * u32{sizeof(Word)}, order};
  }

 private:
  using Column = ColumnOf<Word>;
  using Value = typename Column::Value;
  using Signed = typename Column::Signed;

  /// Narrow integers are too coarse to gain from a high order.
  static constexpr u32 orders = sizeof(Word) < 4 ? sizeof(Word) + 1 : max_order + 1;
  static constexpr u32 per_sample = sample_bytes / sizeof(Word);
  static constexpr u32 one_offset = 1 << 16;
  /// Bytes have few widths to choose from.
  static constexpr int least_surcharge = sizeof(Word) == 1 ? 2 * one_bit : one_bit;
  /// The centre of noise is a rougher guess than that of its differences, which would favour those.
  static constexpr u32 order_handicap = one_bit / 2;

  /// Of the offsets that are not zero.
  struct Tally {
    u32 widths;  ///< Their number, above the sum of their widths.
    u32 squares;
  };

  /// The median of three residuals, which stands in for the base. Differences centre on 0, unless
  /// they are small or much alike.
  [[nodiscard]] VENTURI_TEAM Value centre(u32 order) const {
    Signed picks[3];
    VENTURI_UNROLLED
    for (u32 i = 0; i < 3; ++i) {
      const u32 index = (bytes_ / u32{sizeof(Word)} * (5 * i + 3) / 16) | 1;
      picks[i] = Column::signed_of(element_(index) - (order == 0 ? 0 : element_(index - 1)));
    }
    const Signed low = least(picks[0], picks[1]);
    const Signed high = greatest(picks[0], picks[1]);
    const auto median = static_cast<Value>(greatest(low, least(high, picks[2])));
    const Value range =
        static_cast<Value>(greatest(high, picks[2])) - static_cast<Value>(least(low, picks[2]));
    const auto size = least<Value>(median, 0 - median);
    return order == 0 || size < 16 || range < size / 4 ? median : 0;
  }

  /// Tallies one sample at each order, and returns the union of its bits.
  VENTURI_TEAM Value measure(u32 first, const Value* centres, Tally* tally) const {
    Value previous[orders] = {};
    Value any = 0;
    VENTURI_UNROLLED
    for (u32 i = 0; i < per_sample + orders - 1; ++i) {
      Value residual = element_(first + i - (orders - 1));
      any |= residual;
      VENTURI_UNROLLED
      for (u32 order = 0; order < orders; ++order) {
        if (i >= orders - 1) {
          const Signed offset = Column::signed_of(residual - (order < 2 ? centres[order] : 0));
          if (offset != 0 && Column::signed_of(residual) != 0) {
            const u32 width = Column::width_of(offset);
            tally[order].widths += one_offset + width;
            tally[order].squares += width * width;
          }
        }
        const Value difference = residual - previous[order];
        previous[order] = residual;
        residual = difference;
      }
    }
    return any;
  }

  [[nodiscard]] VENTURI_TEAM u32 cost_of(Tally tally, u32 shift) const {
    const u32 offsets = tally.widths / one_offset;
    const u32 widths = tally.widths % one_offset;
    // Beyond its own width, an offset costs flags and the room left in its class. That grows with
    // the logarithm of the widths' variance.
    const u32 spread = rough_log(offsets * tally.squares - widths * widths + offsets * offsets) -
                       2 * rough_log(offsets);
    const u32 surcharge =
        static_cast<u32>(least(greatest(static_cast<int>(spread) * 7 / 8, +least_surcharge), 64));
    const u32 zeros = sample_count(bytes_) * per_sample - offsets;
    // A zero costs a bit of the map, unless its whole share is dropped.
    return (widths - least(widths, offsets * shift)) * one_bit + offsets * surcharge +
           least(zeros, offsets * Column::per_share) * one_bit;
  }

  u32 bytes_;
  Element element_;
};

template <class Word, class Element>
VENTURI_TEAM ColumnEstimate estimate_column(Team& team, u32 bytes, Element element) {
  return ColumnEstimator<Word, Element>(bytes, element).estimate(team);
}

}  // namespace venturi::codec
