// Decimals that are stored as floats: a column of integers, each to be divided by a power of ten.
//
// Where that does not give a value's bits, a second column holds the difference. So any value is
// exact, and one that arithmetic has left a little beside its decimal costs little.
#pragma once

#include <cmath>

#include "codec/schemes/scheme.hpp"
#include "codec/stages/column_estimate.hpp"
#include "codec/stages/column_reader.hpp"
#include "codec/stages/column_writer.hpp"

namespace venturi::codec {

template <class Real>
class Decimals {
 public:
  using Word = std::conditional_t<sizeof(Real) == 8, u64, u32>;

  /// A Real holds the powers of ten exactly up to here.
  static constexpr u32 max_places = sizeof(Real) == 8 ? 22 : 10;

  static VENTURI_TEAM Offer offer(Team& team, u32 bytes) {
    const u8* const tile = team.scratch.tile;
    Each<u32> places, votes;  // Those for it above those against. A zero has none.
    for (const u32 t : team.threads()) {
      const Word bits = has_sample(t, bytes) ? witness(tile, t) : 0;
      places[t] = bits != 0 ? places_of(same_bits<Real>(bits)) : no_fit;
      votes[t] = bits == 0 ? 0 : places[t] != no_fit ? 1 << 16 : 1;
    }
    const u32 total = team.sum(votes);
    if (total >> 16 <= 3 * (total & 0xFFFF)) return {};
    const u32 choice = choose_places(team, places, (total >> 16) + (total & 0xFFFF));
    const Decimals scale(choice & 0xFF);
    const ColumnEstimate column = estimate_column<Word>(team, bytes, [&](u32 index) {
      return scale.integer_of(read<Word>(tile + index * sizeof(Word)));
    });
    const u32 exceptions = (choice >> 8) * (sample_bytes / sizeof(Word)) * exception_cost;
    // One byte less decides where the sample is all zeros, and so the estimates are equal.
    return {column.bytes - 1 + extrapolated(exceptions, bytes),
            sizeof(Real) == 8 ? ElementType::f64 : ElementType::f32,
            (choice & 0xFF) << 8 | column.order};
  }

  static VENTURI_TEAM u32 encode(Team& team, u32 hint, u32 bytes) {
    const u32 count = bytes / sizeof(Word);
    const Decimals scale(hint >> 8);
    clear_payload(team);
    Each<u32> inexact;
    for (const u32 t : team.threads()) inexact[t] = scale.needs_corrections(team, t, count) ? 1 : 0;
    const u32 columns = 1 + team.bitwise_or(inexact);
    u32 end = header_bits;
    VENTURI_ROLLED
    for (u32 column = 0; column < columns && end != no_fit; ++column) {
      const auto convert = [&](Word bits) {
        const Word integer = scale.integer_of(bits);
        return column == 0 ? integer : bits - scale.bits_of(integer);
      };
      end = ColumnWriter<Word>(team, count, column == 0 ? hint & 0xFF : 0)
                .write(end, 8 * payload_room(bytes), convert);
    }
    for (const u32 t : team.threads()) {
      if (t == 0) put_bits(team, 0, hint >> 8 | columns << 8);
    }
    return end;
  }

  static VENTURI_TEAM Fault decode(Team& team, u32 payload_bytes, u32 bytes) {
    const u32 places = team.scratch.payload[0];
    const u32 columns = team.scratch.payload[1];
    if (places > max_places || columns - 1 > 1) return Fault::bad_tile_header;
    const Decimals scale(places);
    u32 end = header_bits;
    VENTURI_ROLLED
    for (u32 column = 0; column < columns; ++column) {
      Each<Share<Word>> values{};
      ColumnReader<Word> reader(team, bytes / sizeof(Word), end, 8 * payload_bytes);
      const Fault fault = reader.read(values);
      if (fault != Fault::none) return fault;
      end = reader.end();
      for (const u32 t : team.threads()) {
        if (column == 0) {
          scale.divide(values[t]);
        } else {
          add_tile(team, t, values[t]);
        }
        values[t].store(team.scratch.tile, t);
      }
    }
    return payload_bytes_for(end) == payload_bytes ? Fault::none : Fault::bad_tile_size;
  }

 private:
  using Integer = std::make_signed_t<Word>;

  static constexpr u32 header_bits = 16;
  static constexpr u32 per_share = Share<Word>::size;
  static constexpr u32 mantissa_bits = sizeof(Real) == 8 ? 52 : 23;
  static constexpr u32 exception_cost = mantissa_bits * one_bit * 3 / 4;
  static constexpr u32 place_cost = 53;  // log2(10) bits.

  VENTURI_TEAM explicit Decimals(u32 places) {
    VENTURI_ROLLED
    for (u32 i = 0; i < places; ++i) power_ *= 10;
    reciprocal_ = 1 / power_;
  }

  /// A thread's sample, or if that is zero, the nearest value before it in its share that is not.
  static VENTURI_TEAM Word witness(const u8* tile, u32 thread) {
    u32 offset = sample_offset(thread);
    auto bits = read<Word>(tile + offset);
    VENTURI_ROLLED
    while (bits == 0 && offset % share_bytes != 0)
      bits = read<Word>(tile + (offset -= sizeof(Word)));
    return bits;
  }

  /// The fewest decimal places that come within about a last bit of a value, or no_fit. The bound
  /// on the integer keeps out most noise, and decimals too long to save more than a few bits.
  static VENTURI_TEAM u32 places_of(Real value) {
    constexpr auto precision = static_cast<Real>(Word{1} << mantissa_bits);
    constexpr Real least_gain = sizeof(Real) == 8 ? 16 : 4;
    Real power = 1;
    VENTURI_ROLLED
    for (u32 places = 0; places <= max_places; ++places, power *= 10) {
      const Real scaled = std::fabs(value) * power;
      if (!(scaled < precision / least_gain)) break;
      if (std::fabs(scaled - nearest(scaled)) * precision <= scaled) return places;
    }
    return no_fit;
  }

  /// Returns how many of the `samples` that are not zero are exceptions, above the number of places
  /// that costs the least.
  static VENTURI_TEAM u32 choose_places(Team& team, const Each<u32>& places, u32 samples) {
    u32* const histogram = team.scratch.histogram;
    clear_histogram(team);
    team.sync();
    for (const u32 t : team.threads()) {
      if (places[t] != no_fit) atomic_add(histogram + places[t], 1);
    }
    team.sync();
    Each<u32> fewer, inverse;
    for (const u32 t : team.threads()) fewer[t] = histogram[t];
    team.scan(fewer);
    for (const u32 t : team.threads()) {
      const u32 exceptions = samples - fewer[t] - histogram[t];
      const u32 cost = (t * place_cost * samples + exceptions * exception_cost) / one_bit;
      inverse[t] = t <= max_places ? ~(cost << 16 | exceptions << 8 | t) : 0;
    }
    return ~team.maximum(inverse) & 0xFFFF;
  }

  /// Rounds a value below 2^mantissa_bits / 2 to a whole number, without a call on any processor.
  static VENTURI_TEAM Real nearest(Real value) {
    constexpr auto anchor = static_cast<Real>(Word{3} << (mantissa_bits - 1));
    return (value + anchor) - anchor;
  }

  /// 0 for what is too large, or no number.
  [[nodiscard]] VENTURI_TEAM Word integer_of(Word bits) const {
    constexpr auto bound = static_cast<Real>(Word{1} << (8 * sizeof(Word) - 2));
    const Real scaled = same_bits<Real>(bits) * power_;
    return std::fabs(scaled) < bound ? static_cast<Word>(static_cast<Integer>(nearest(scaled))) : 0;
  }

  [[nodiscard]] VENTURI_TEAM Word bits_of(Word integer) const {
    const auto dividend = static_cast<Real>(static_cast<Integer>(integer));
    if constexpr (on_gpu) {
      // With the reciprocal rounded to nearest, one correction rounds as the division does.
      const Real quotient = dividend * reciprocal_;
      return same_bits<Word>(
          std::fma(std::fma(-quotient, power_, dividend), reciprocal_, quotient));
    } else {
      return same_bits<Word>(dividend / power_);
    }
  }

  /// Whether any of the elements that a thread takes in turn with the others does.
  [[nodiscard]] VENTURI_TEAM bool needs_corrections(const Team& team, u32 thread, u32 count) const {
    Word any = 0;
    VENTURI_UNROLLED
    for (u32 i = 0; i < per_share; ++i) {
      const u32 index = i * team_threads + thread;
      const Word bits = index < count ? read<Word>(team.scratch.tile + index * sizeof(Word)) : 0;
      any |= bits ^ bits_of(integer_of(bits));
    }
    return any != 0;
  }

  VENTURI_TEAM void divide(Share<Word>& share) const {
    VENTURI_UNROLLED
    for (u32 i = 0; i < per_share; ++i) share.set(i, bits_of(share.get(i)));
  }

  static VENTURI_TEAM void add_tile(const Team& team, u32 thread, Share<Word>& share) {
    Share<Word> other;
    other.load(team.scratch.tile, thread);
    VENTURI_UNROLLED
    for (u32 i = 0; i < per_share; ++i) share.set(i, share.get(i) + other.get(i));
  }

  Real power_ = 1;
  Real reciprocal_;
};

struct DecimalScheme {
  static constexpr Scheme id{3};
  static constexpr const char* name = "decimal";
  static constexpr Speed speed{.per_sm = 2.5, .per_core = 0.15};
  static constexpr u32 handicap = 3;

  static VENTURI_SHARED constexpr bool takes(ElementType type) {
    return type == ElementType::f32 || type == ElementType::f64;
  }

  static VENTURI_SHARED constexpr bool competes_for(ElementType type) {
    return takes(type) || is_bytes(type);
  }

  static VENTURI_TEAM Offer offer(Team& team, const Contest& contest) {
    Offer best;
    if (contest.allows(ElementType::f64)) best = Decimals<double>::offer(team, contest.bytes);
    if (contest.allows(ElementType::f32))
      keep_better(best, Decimals<float>::offer(team, contest.bytes));
    return best;
  }

  static VENTURI_TEAM u32 encode(Team& team, const Offer& offer, u32 bytes) {
    return payload_bytes_for(offer.type == ElementType::f64
                                 ? Decimals<double>::encode(team, offer.hint, bytes)
                                 : Decimals<float>::encode(team, offer.hint, bytes));
  }

  static VENTURI_TEAM Fault decode(Team& team, ElementType type, u32 payload_bytes, u32 bytes) {
    return type == ElementType::f64 ? Decimals<double>::decode(team, payload_bytes, bytes)
                                    : Decimals<float>::decode(team, payload_bytes, bytes);
  }
};

}  // namespace venturi::codec
