// Floats that are noise but for their exponents: tensors. Also integers of 8 and 16 bits, in bins.
// This is the hot path, and the one scheme whose encoder and decoder are not team code: see
// cpu/float_tile.hpp and gpu/float_writer.cuh.
#pragma once

#include "codec/float_fields.hpp"
#include "codec/float_layout.hpp"
#include "codec/schemes/scheme.hpp"
#include "codec/stages/binning.hpp"
#include "codec/stages/plane_shape.hpp"
#include "codec/stages/sample.hpp"

namespace venturi::codec {

struct FloatScheme {
  static constexpr Scheme id = Scheme::floats;
  static constexpr const char* name = "float";
  static constexpr Speed speed{.per_sm = 5, .per_core = 2};
  static constexpr u32 handicap = 0;

  static VENTURI_SHARED constexpr bool takes(ElementType type) {
    return is_float(type) || is_binned(type) || type == ElementType::i8;
  }
  static VENTURI_SHARED constexpr bool competes_for(ElementType type) {
    return takes(type) || is_bytes(type);
  }

  static VENTURI_TEAM Offer offer(Team& team, const Contest& contest) {
    if (is_float(contest.type) && contest.allows(contest.type) &&
        contest.to_beat >= contest.bytes) {
      return {0, contest.type};
    }
    Offer best;
    VENTURI_ROLLED
    for (auto code = u32{static_cast<u8>(ElementType::f16)};
         is_float(static_cast<ElementType>(code)); ++code) {
      const auto type = static_cast<ElementType>(code);
      // NumPy has no bf16, so its users call that a 16-bit integer.
      if (!contest.allows(is_binned(contest.type) && element_bytes(type) == 2 ? contest.type
                                                                              : type))
        continue;
      const u32 cost = with_float_fields(type, [&](auto fields) VENTURI_INLINED {
        return sample_cost<decltype(fields)>(team, contest.bytes);
      });
      // By chance, a sample of bf16 can look a little better as f16, but hardly the reverse.
      const u32 doubt = type == ElementType::f16 ? cost / 32 : 0;
      keep_better(best, {extrapolated(cost + doubt, contest.bytes) + 2 * frame_unit, type});
    }
    VENTURI_ROLLED
    for (auto code = u32{static_cast<u8>(ElementType::i16)};
         is_binned(static_cast<ElementType>(code)); ++code) {
      const auto type = static_cast<ElementType>(code);
      if (contest.allows(type) && contest.bytes == tile_bytes && !contest.is_settled()) {
        keep_better(best, {binned_bytes(team, type), type});
      }
    }
    if (is_bytes(contest.type) && contest.bytes == tile_bytes && !contest.is_settled() &&
        !contest.is_hurried)
      keep_better(best, {bytes_in_bins(team), ElementType::i8});
    return best;
  }

 private:
  /// As for noise of the sample's spread: no bytes with that spread have much more entropy.
  static VENTURI_TEAM u32 bytes_in_bins(Team& team) {
    constexpr u32 count = team_threads * sample_bytes;
    constexpr u32 beyond_log = one_bit * 41 / 16;
    const u32 spread = spread_of_bytes(team, count, [&](u32 t, auto visit) {
      visit(read<u32>(team.scratch.tile + sample_offset(t)));
      visit(read<u32>(team.scratch.tile + sample_offset(t) + sizeof(u32)));
    });
    return extrapolated(count * (rough_log(spread + count / 4) + beyond_log - rough_log(count)),
                        tile_bytes);
  }

  template <class Fields>
  static VENTURI_TEAM u32 sample_cost(Team& team, u32 bytes) {
    using Bits = typename Fields::Bits;
    constexpr u32 per_sample = sample_bytes / Fields::bytes;
    Each<Wide<Bits>> planes{};  // The union of each, a byte a plane.
    const Entropy entropy = sample_entropy(team, bytes, [&](u32 t, auto count) {
      const auto sample = read<u64>(team.scratch.tile + sample_offset(t));
      VENTURI_UNROLLED
      for (u32 i = 0; i < per_sample; ++i) {
        const auto element = static_cast<Bits>(sample >> (8 * Fields::bytes * i));
        if (element == 0) continue;
        const u64 head = element >> (8 * Fields::low_bytes);
        const u32 head_bytes[] = {static_cast<u8>(head), static_cast<u8>(head >> 8)};
        u32 symbol = 0;
        u32 rest = 0;
        Fields::Head::split(head_bytes, symbol, rest);
        count(symbol & 0xFF);
        // The lowest bits of subnormals do not keep f16 from being short.
        const bool counts_low = !std::is_same_v<Fields, F16Fields> || (symbol & 0xFF) != 0;
        planes[t] |= (element & low_bits<Wide<Bits>>(counts_low ? 8 * Fields::low_bytes : 0)) |
                     Wide<Bits>{rest & 0xFF} << (8 * Fields::low_bytes);
      }
    });
    const Wide<Bits> any = team.bitwise_or(planes);
    u32 width = 0;
    VENTURI_UNROLLED
    for (u32 plane = 0; plane < Fields::planes; ++plane)
      width += bit_length(static_cast<u32>(any >> (8 * plane)) & 0xFF);
    if (has_shift(any)) width -= trailing_zeros(any) % 8;

    // The rank codes take at least a bit a symbol, and fall behind as the entropy grows.
    const u32 nonzeros = entropy.symbols;
    const u32 bit_each = nonzeros * one_bit;
    const u32 coded =
        greatest(entropy.cost * 9 / 8, entropy.cost / 2 + bit_each * 5 / 4) - bit_each / 4;
    const u32 symbols =
        least(greatest(coded + 4 * bit_each, 2 * coded) - 4 * bit_each, 8 * bit_each);
    const u32 count = sample_count(bytes) * per_sample;
    const u32 per_zero = should_drop_zeros(count, nonzeros, Fields::bytes) ? 0 : width + 8;
    return width * bit_each + symbols +
           (per_zero == 0 ? count : (count - nonzeros) * per_zero) * one_bit;
  }
};

}  // namespace venturi::codec
