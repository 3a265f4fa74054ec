// Encodes a column that is made from the scratch's tile.
#pragma once

#include "codec/stages/column.hpp"

namespace venturi::codec {

template <class Word>
class ColumnWriter {
 public:
  VENTURI_TEAM ColumnWriter(Team& team, u32 count, u32 order)
      : team_(team), count_(count), header_{.order = order} {}

  /// The column's values are `convert(element of the tile)`. Writes over zeros from bit `start` of
  /// the payload on, and returns where the column ends, or no_fit if that were beyond `limit`.
  template <class Convert>
  VENTURI_TEAM u32 write(u32 start, u32 limit, Convert convert) {
    take_differences(convert);
    const Survey survey = survey_residuals();
    base_ = choose_base(survey);
    for (const u32 t : team_.threads()) {
      if (t == 0) put_seeds(start);
    }
    const u32 span = bit_length((survey.greatest_key - survey.least_key) >> header_.shift);
    if constexpr (sizeof(Word) == 8) {
      if (span >= 32) return write_offsets<u64>(survey, span, start, limit);
    }
    return write_offsets<u32>(survey, span, start, limit);
  }

 private:
  using Column = ColumnOf<Word>;
  using Value = typename Column::Value;
  using Mask = typename Column::Mask;

  static constexpr u32 per_share = Column::per_share;
  static constexpr u32 median_picks = 16;

  /// Of the kept residuals. Their *keys* are unsigned, and ordered by the signed distance from
  /// the origin.
  struct Survey {
    Value least_key;
    Value greatest_key;
    u32 kept;
    Each<Value> pick;  ///< The key of one in each share that has any.
  };

  static VENTURI_TEAM Value flipped(Value value) {
    return value ^ Value { 1 } << (8 * sizeof(Value) - 1);
  }
  [[nodiscard]] VENTURI_TEAM Value key_of(Value residual) const {
    return flipped(static_cast<Value>(Column::signed_of(residual - origin_)));
  }
  [[nodiscard]] VENTURI_TEAM Value value_of(Value key) const { return flipped(key) + origin_; }
  [[nodiscard]] VENTURI_TEAM u32 shares() const { return ceil_div(count_, per_share); }
  [[nodiscard]] VENTURI_TEAM bool is_kept(u32 t, u32 i) const { return (kept_[t] >> i & 1) != 0; }

  template <class Convert>
  VENTURI_TEAM void take_differences(Convert convert) {
    const u8* const tile = team_.scratch.tile;
    for (const u32 t : team_.threads()) {
      Share<Word>& share = residuals_[t];
      share.load(tile, t);
      VENTURI_UNROLLED
      for (u32 i = 0; i < per_share; ++i) share.set(i, convert(share.get(i)));
      Value before[max_order] = {};  // The nearest first.
      VENTURI_UNROLLED
      for (u32 i = 0; i < max_order; ++i) {
        const u32 index = t * per_share - i - 1;
        if (t > 0 && i < header_.order)
          before[i] = convert(read<Word>(tile + index * sizeof(Word)));
      }
      VENTURI_ROLLED
      for (u32 pass = 0; pass < header_.order; ++pass) {
        VENTURI_UNROLLED
        for (u32 i = per_share - 1; i > 0; --i) share.set(i, share.get(i) - share.get(i - 1));
        share.set(0, share.get(0) - before[0]);
        before[0] -= before[1];
        before[1] -= before[2];
      }
    }
    // Unsigned values may lie around the point at which signed ones wrap.
    if (header_.order == 0) origin_ = convert(read<Word>(tile));
  }

  /// Decides on the runs and the shift.
  VENTURI_TEAM Survey survey_residuals() {
    Survey survey;
    Each<Value> inverse_low, high, any;
    Each<u32> counts;
    for (const u32 t : team_.threads()) {
      const Mask coded = Column::residuals_of(t, count_, header_.order);
      kept_[t] = 0;
      survey.pick[t] = inverse_low[t] = high[t] = any[t] = 0;
      VENTURI_UNROLLED
      for (u32 i = 0; i < per_share; ++i) {
        const Value residual = residuals_[t].get(i);
        if (residual == 0 || (coded >> i & 1) == 0) continue;
        kept_[t] |= Mask{1} << i;
        any[t] |= residual;
        survey.pick[t] = key_of(residual);
        inverse_low[t] = greatest<Value>(inverse_low[t], ~survey.pick[t]);
        high[t] = greatest(high[t], survey.pick[t]);
      }
      counts[t] = count_ones(kept_[t]) + (kept_[t] != 0 ? 1 << 16 : 0);
    }
    clear_histogram(team_);
    const u32 totals = team_.sum(counts);
    survey.kept = totals & 0xFFFF;
    survey.least_key = ~team_.maximum(inverse_low);
    survey.greatest_key = team_.maximum(high);
    header_.shift = trailing_zeros(team_.bitwise_or(any) | Value{1} << (Column::bits - 1));
    choose_runs(survey, totals >> 16);
    return survey;
  }

  /// `survey` is of the residuals that are not zero, and `busy_shares` have one.
  VENTURI_TEAM void choose_runs(Survey& survey, u32 busy_shares) {
    const u32 coded = count_ - least(count_, header_.order);
    const u32 zeros = coded - survey.kept;
    if (zeros == 0 && coded > 0) return;
    const u32 width = greatest(Column::width_of(Column::signed_of(value_of(survey.least_key))),
                               Column::width_of(Column::signed_of(value_of(survey.greatest_key))));
    // A zero that stays is taken to cost half the greatest width.
    if (survey.kept > 0 && (2 * zeros > coded || zeros * (width - header_.shift) > 2 * coded)) {
      header_.runs =
          (shares() - busy_shares) * per_share > shares() ? Runs::map_of_shares : Runs::map;
      return;
    }
    survey.kept = coded;
    survey.least_key = least(survey.least_key, key_of(0));
    survey.greatest_key = greatest(survey.greatest_key, key_of(0));
    for (const u32 t : team_.threads()) {
      kept_[t] = Column::residuals_of(t, count_, header_.order);
      survey.pick[t] = key_of(is_kept(t, per_share - 1) ? residuals_[t].get(per_share - 1) : 0);
    }
  }

  /// The median of a few kept residuals, or 0 if that lies among the middle ones: then it is likely
  /// the true centre. Shares without a residual count as the extremes, in turn.
  VENTURI_TEAM Value choose_base(const Survey& survey) {
    constexpr Value zero_wins = ~Value{0};
    constexpr u32 stride = team_threads / median_picks;
    auto* const picks = reinterpret_cast<u8*>(team_.scratch.histogram + team_threads);
    for (const u32 t : team_.threads()) {
      if (t % stride != 0) continue;
      const Value extreme = t / stride % 2 == 0 ? survey.least_key : survey.greatest_key;
      codec::write(picks + t / stride * sizeof(Value), kept_[t] != 0 ? survey.pick[t] : extreme);
    }
    team_.sync();
    Each<Value> lower_half;
    for (const u32 t : team_.threads()) {
      lower_half[t] = 0;
      if (t > median_picks) continue;
      const Value own = t < median_picks ? read<Value>(picks + t * sizeof(Value)) : key_of(0);
      u32 below = 0;
      VENTURI_UNROLLED
      for (u32 other = 0; other < median_picks; ++other) {
        below += read<Value>(picks + other * sizeof(Value)) < own ? 1 : 0;
      }
      if (t < median_picks && below < median_picks / 2) lower_half[t] = own;
      if (t == median_picks && below > median_picks / 4 && below < median_picks * 3 / 4)
        lower_half[t] = zero_wins;
    }
    const Value key = team_.maximum(lower_half);
    // The greatest number has that key too, and the base must lie among the residuals.
    return key == zero_wins && survey.least_key < key_of(0) ? 0 : value_of(key);
  }

  /// An Offset holds each of them as a signed number.
  template <class Offset>
  VENTURI_TEAM u32 write_offsets(const Survey& survey, u32 span, u32 start, u32 limit) {
    Offset adjustment = 0;
    if (!choose_widths(survey.kept, span, take_offsets<Offset>())) {
      header_.widths[0] = header_.widths[1] = header_.widths[2] = span;
      const Value middle =
          value_of(survey.least_key) + (span == 0 ? 0 : Value{1} << (span - 1 + header_.shift));
      adjustment = static_cast<Offset>(Column::signed_of(base_ - middle) >> header_.shift);
      base_ = middle;
    }
    return pack(start, limit, adjustment);
  }

  template <class Offset>
  [[nodiscard]] VENTURI_TEAM Offset offset_of(u32 t, u32 i) const {
    return static_cast<Offset>(Column::signed_of(residuals_[t].get(i)));
  }

  /// Replaces the residuals by their offsets, or by 0 if they are not kept. Leaves in the histogram
  /// how many exceed each width, and returns the greatest width.
  template <class Offset>
  VENTURI_TEAM u32 take_offsets() {
    u32* const histogram = team_.scratch.histogram;
    for (const u32 t : team_.threads()) {
      VENTURI_UNROLLED
      for (u32 i = 0; i < per_share; ++i) {
        const auto offset = static_cast<Offset>(
            is_kept(t, i) ? Column::signed_of(residuals_[t].get(i) - base_) >> header_.shift : 0);
        residuals_[t].set(i, offset);
        atomic_add(histogram + ColumnOf<Offset>::width_of(ColumnOf<Offset>::signed_of(offset)), 1);
      }
    }
    team_.sync();
    Each<u32> narrower, used;
    for (const u32 t : team_.threads()) narrower[t] = histogram[t];
    team_.scan(narrower);
    for (const u32 t : team_.threads()) {
      used[t] = histogram[t] != 0 ? t : 0;
      histogram[t] = team_threads * per_share - narrower[t] - histogram[t];
    }
    return team_.maximum(used);
  }

  /// Takes the cheapest two or three widths up to `last`, and returns whether they beat `span`
  /// alone.
  VENTURI_TEAM bool choose_widths(u32 kept, u32 span, u32 last) {
    const u32* const exceeding = team_.scratch.histogram;
    Each<u32> inverse;  // Of a cost, above the first width and the second.
    for (const u32 t : team_.threads()) {
      inverse[t] = 0;
      constexpr u32 helpers = team_threads / 64;
      const u32 first = t / helpers;
      VENTURI_ROLLED
      for (u32 second = first + 1 + t % helpers; second <= last; second += helpers) {
        const u32 cost = kept * (first + 1) + exceeding[second] * (last - second) +
                         exceeding[first] * (second - first + (second < last ? 1 : 0));
        inverse[t] = greatest(inverse[t], ~(cost << 14 | first << 7 | second));
      }
    }
    const u32 best = ~team_.maximum(inverse);
    header_.widths[0] = best >> 7 & 127;
    header_.widths[1] = best & 127;
    header_.widths[2] = last;
    return best >> 14 < kept * span;
  }

  /// A share's flags, back to back, and the counts of its parts: 16 bits each of kept offsets,
  /// wider ones, widest ones, and whether it has any.
  struct Flags {
    Mask wider;
    Mask widest;
    u64 counts;
  };

  template <class Offset>
  [[nodiscard]] VENTURI_TEAM Flags flags_of(u32 t) const {
    const auto exceeds = [](Offset offset, u32 width) {
      const auto greatest_biased = low_bits<Offset>(width);
      return offset + (greatest_biased - greatest_biased / 2) > greatest_biased ? 1U : 0U;
    };
    Flags flags{};
    if (header_.has_flags(0)) {
      VENTURI_UNROLLED
      for (u32 i = per_share; i-- > 0;) {
        const auto offset = offset_of<Offset>(t, i);
        const u32 wider = exceeds(offset, header_.widths[0]);
        if (is_kept(t, i)) flags.wider = 2 * flags.wider + wider;
        if (wider != 0) flags.widest = 2 * flags.widest + exceeds(offset, header_.widths[1]);
      }
    }
    flags.counts = count_ones(kept_[t]) | count_ones(flags.wider) << 16 |
                   u64{count_ones(flags.widest) | (kept_[t] != 0 ? 1U << 16 : 0)} << 32;
    return flags;
  }

  static VENTURI_TEAM u32 part(u64 counts, u32 index) { return counts >> (16 * index) & 0xFFFF; }

  [[nodiscard]] VENTURI_TEAM u32 offset_bits(u64 counts) const {
    return header_.offset_bits(part(counts, 0), part(counts, 1), part(counts, 2));
  }

  /// `adjustment` takes the offsets to the final base.
  template <class Offset>
  VENTURI_TEAM u32 pack(u32 start, u32 limit, Offset adjustment) {
    Each<Flags> flags;
    Each<u64> before;
    for (const u32 t : team_.threads()) {
      flags[t] = flags_of<Offset>(t);
      before[t] = flags[t].counts;
    }
    const u64 totals = team_.scan(before);
    const bool sparse = header_.runs == Runs::map_of_shares;
    const u32 share_map = start + ColumnHeader::bits + (1 + header_.order) * Column::bits;
    const u32 map = share_map + (sparse ? shares() : 0);
    const u32 mapped_shares = sparse ? part(totals, 3) : header_.runs == Runs::map ? shares() : 0;
    const u32 wider = map + mapped_shares * per_share;
    const u32 widest = wider + (header_.has_flags(0) ? part(totals, 0) : 0);
    const u32 offsets = widest + (header_.has_flags(1) ? part(totals, 1) : 0);
    const u32 end = offsets + offset_bits(totals);
    if (end > limit) return no_fit;
    for (const u32 t : team_.threads()) {
      if (t == 0) put_header(start);
      if (t >= shares()) continue;
      if (sparse) put_bits(team_, share_map + t, kept_[t] != 0 ? 1U : 0U);
      if (mapped_shares > 0)
        put_bits(team_, map + (sparse ? part(before[t], 3) : t) * per_share, kept_[t]);
      put_bits(team_, wider + part(before[t], 0), flags[t].wider);
      put_bits(team_, widest + part(before[t], 1), flags[t].widest);
      put_offsets(t, flags[t], offsets + offset_bits(before[t]), adjustment);
    }
    return end;
  }

  VENTURI_TEAM void put_header(u32 start) {
    put_bits(team_, start, header_.packed());
    put_bits(team_, start + ColumnHeader::bits, base_ & low_bits<Value>(Column::bits));
  }

  VENTURI_TEAM void put_seeds(u32 start) {
    VENTURI_UNROLLED
    for (u32 i = 0; i < max_order; ++i) {
      if (i >= least(header_.order, count_)) break;
      put_bits(team_, start + ColumnHeader::bits + (1 + i) * Column::bits, residuals_[0].get(i));
    }
  }

  template <class Offset>
  VENTURI_TEAM void put_offsets(u32 t, Flags flags, u32 position, Offset adjustment) {
    BitWriter writer(team_, position);
    VENTURI_UNROLLED
    for (u32 i = 0; i < per_share; ++i) {
      const u32 width = is_kept(t, i) ? header_.next_width(flags.wider, flags.widest) : 0;
      writer.put(lowest_bits(static_cast<Offset>(residuals_[t].get(i)) + adjustment, width), width);
    }
    writer.finish();
  }

  Team& team_;
  u32 count_;
  ColumnHeader header_;
  Value origin_ = 0;
  Value base_ = 0;
  Each<Share<Word>> residuals_;  ///< And later their offsets.
  Each<Mask> kept_;
};

}  // namespace venturi::codec
