// Decodes a column from the scratch's payload.
#pragma once

#include "codec/stages/column.hpp"

namespace venturi::codec {

template <class Word>
class ColumnReader {
 public:
  /// The column has `count` values, starts at bit `start`, and must end by bit `limit`.
  VENTURI_TEAM ColumnReader(Team& team, u32 count, u32 start, u32 limit)
      : team_(team), count_(count), start_(start), limit_(limit), end_(start) {}

  /// What lies beyond `count` is left undefined.
  VENTURI_TEAM Fault read(Each<Share<Word>>& values) {
    if (!read_header()) return Fault::bad_tile_header;
    Flags kept, wider, widest;
    if (!read_runs(kept) || !read_flags(0, kept, wider) || !read_flags(1, wider, widest)) {
      return Fault::bad_tile_size;
    }
    const u32 offsets = end_;
    if (!advance(header_.offset_bits(kept.total, wider.total, widest.total))) {
      return Fault::bad_tile_size;
    }
    for (const u32 t : team_.threads()) {
      const Place place{
          kept.bits[t], wider.bits[t], widest.bits[t],
          offsets + header_.offset_bits(kept.before[t], wider.before[t], widest.before[t])};
      read_share(place, values[t]);
      if (t == 0) read_seeds(values[t]);
    }
    VENTURI_ROLLED
    for (u32 pass = 0; pass < header_.order; ++pass) add_up(values);
    return Fault::none;
  }

  [[nodiscard]] VENTURI_TEAM u32 end() const { return end_; }

 private:
  using Column = ColumnOf<Word>;
  using Value = typename Column::Value;
  using Mask = typename Column::Mask;

  static constexpr u32 per_share = Column::per_share;

  struct Flags {
    Each<Mask> bits;
    Each<u32> before;  ///< The ones in the shares before.
    u32 total;
  };

  /// Where one share's offsets are.
  struct Place {
    Mask kept;
    Mask wider;
    Mask widest;
    u32 position;
  };

  /// Passes over the next part, and returns whether the payload holds it.
  VENTURI_TEAM bool advance(u32 bits) {
    end_ += bits;
    return end_ <= limit_;
  }

  VENTURI_TEAM bool read_header() {
    header_ = ColumnHeader::unpack(peek_bits<u32>(team_, start_));
    const u32* const widths = header_.widths;
    return header_.runs <= Runs::map_of_shares && header_.shift < Column::bits &&
           widths[2] <= Column::bits && widths[1] <= widths[2] &&
           (widths[0] < widths[1] || (widths[0] == widths[1] && widths[0] == widths[2])) &&
           advance(ColumnHeader::bits + (1 + header_.order) * Column::bits);
  }

  VENTURI_TEAM void count_flags(Flags& flags) {
    for (const u32 t : team_.threads()) flags.before[t] = count_ones(flags.bits[t]);
    flags.total = team_.scan(flags.before);
  }

  VENTURI_TEAM bool read_runs(Flags& kept) {
    const u32 order = header_.order;
    for (const u32 t : team_.threads()) {
      kept.bits[t] = Column::residuals_of(t, count_, order);
      kept.before[t] = greatest(least(t * per_share, count_), order) - order;
    }
    kept.total = greatest(count_, order) - order;
    if (header_.runs == Runs::none) return true;

    const u32 shares = ceil_div(count_, per_share);
    Flags mapped;
    mapped.total = shares;
    for (const u32 t : team_.threads()) {
      mapped.bits[t] = t < shares ? 1 : 0;
      mapped.before[t] = t;
    }
    if (header_.runs == Runs::map_of_shares) {
      for (const u32 t : team_.threads()) mapped.bits[t] &= peek_bits<u32>(team_, end_ + t);
      if (!advance(shares)) return false;
      count_flags(mapped);
    }
    const u32 map = end_;
    if (!advance(mapped.total * per_share)) return false;
    for (const u32 t : team_.threads()) {
      kept.bits[t] &=
          mapped.bits[t] == 0 ? 0 : peek_bits<Mask>(team_, map + mapped.before[t] * per_share);
    }
    count_flags(kept);
    return true;
  }

  /// Reads a flag for each one of `parents`, if the column has these flags.
  VENTURI_TEAM bool read_flags(u32 index, const Flags& parents, Flags& flags) {
    flags.total = 0;
    for (const u32 t : team_.threads()) flags.bits[t] = flags.before[t] = 0;
    if (!header_.has_flags(index)) return true;
    const u32 first = end_;
    if (!advance(parents.total)) return false;
    for (const u32 t : team_.threads()) {
      flags.bits[t] = get_bits<Mask>(team_, first + parents.before[t], count_ones(parents.bits[t]));
    }
    count_flags(flags);
    return true;
  }

  /// Most columns keep every residual, or have offsets of a word at most. Both save work.
  VENTURI_TEAM void read_share(const Place& place, Share<Word>& share) const {
    if constexpr (sizeof(Word) == 8) {
      if (header_.widths[2] > 32) return read_residuals<u64, false>(place, share);
    } else if (header_.runs == Runs::none && header_.order == 0) {
      return read_residuals<u32, true>(place, share);
    }
    read_residuals<u32, false>(place, share);
  }

  template <class Bits>
  [[nodiscard]] VENTURI_TEAM Value offset_at(u32 position, u32 width) const {
    const auto bits = peek_bits<Bits>(team_, position);
    if constexpr (sizeof(Bits) == 4) {
      return static_cast<Value>(static_cast<std::int32_t>(sign_extended(bits, width)));
    } else {
      const auto high = static_cast<std::int64_t>(bits << (-width % 64));
      return width == 0 ? 0 : static_cast<Value>(high >> (-width % 64));
    }
  }

  /// With `KeepsAll`, what lies beyond a short column is read from the slack.
  template <class Bits, bool KeepsAll>
  VENTURI_TEAM void read_residuals(Place place, Share<Word>& share) const {
    const auto base = peek_bits<Value>(team_, start_ + ColumnHeader::bits);
    const Value scale = Value{1} << header_.shift;
    share = {};
    VENTURI_UNROLLED
    for (u32 i = 0; i < per_share; ++i) {
      if (!KeepsAll && (place.kept >> i & 1) == 0) continue;
      const u32 width = header_.next_width(place.wider, place.widest);
      share.set(i, base + offset_at<Bits>(place.position, width) * scale);
      place.position += width;
    }
  }

  VENTURI_TEAM void read_seeds(Share<Word>& share) const {
    VENTURI_UNROLLED
    for (u32 i = 0; i < max_order; ++i) {
      if (i >= header_.order) break;
      share.set(i, peek_bits<Value>(team_, start_ + ColumnHeader::bits + (1 + i) * Column::bits));
    }
  }

  /// Replaces each value by the sum up to it.
  VENTURI_TEAM void add_up(Each<Share<Word>>& values) {
    Each<Value> sums;
    for (const u32 t : team_.threads()) {
      sums[t] = 0;
      VENTURI_UNROLLED
      for (u32 i = 0; i < per_share; ++i) sums[t] += values[t].get(i);
    }
    team_.scan(sums);
    for (const u32 t : team_.threads()) {
      VENTURI_UNROLLED
      for (u32 i = 0; i < per_share; ++i) {
        sums[t] += values[t].get(i);
        values[t].set(i, sums[t]);
      }
    }
  }

  Team& team_;
  u32 count_;
  u32 start_;
  u32 limit_;
  u32 end_;
  ColumnHeader header_{};
};

}  // namespace venturi::codec
