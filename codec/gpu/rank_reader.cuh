// Decodes a rank code on the GPU, from the scratch's payload to its symbols.
#pragma once

#include "codec/float_fields.hpp"
#include "codec/gpu/tile.cuh"

namespace venturi::codec::gpu {

class RankReader {
 public:
  /// The code lies from `start` to the `end` of the scratch's payload.
  __device__ RankReader(Team& team, const FloatHeader& header, u32 start, u32 end)
      : team_(team),
        code_{header.code},
        count_(header.kept),
        listed_(header.listed),
        fixed_(start),
        table_(start + code_.fixed_bytes(count_)),
        end_(end) {}

  /// Ends in a barrier, unless there is a fault.
  __device__ __forceinline__ Fault read_symbols() {
    if (unary_start() > end_) return Fault::bad_tile_size;
    const u32 rank = code_.rank_of(team_.thread / unary_values, team_.thread % unary_values);
    symbol_table()[team_.thread] = rank < listed_ ? payload()[table_ + rank] : 0;
    const u32 parts = count_unary_parts();
    if (code_.escapes() ? parts > round_up(count_, unit_symbols) : parts != count_) {
      return Fault::bad_exponent_code;
    }
    bool valid = true;
    if (code_.escapes()) {
      // At the far end, where the symbols overwrite none that is still to be read.
      const u32 escaped = round_up(tile_bytes - parts, group);
      valid = read_unary_parts<false>(parts, escaped);
      const bool adds_up = count_ % (2 * row_symbols) == 0
                               ? expand<true>(escaped, escaped + parts)
                               : expand<false>(escaped, escaped + parts);
      if (!adds_up) return Fault::bad_exponent_code;
    } else {
      valid = read_unary_parts<true>(parts, 0);
    }
    return team_.any(!valid) ? Fault::bad_exponent_code : Fault::none;
  }

 private:
  /// Two quads of unary parts, each of which nearly always fits a word.
  static constexpr u32 group = 8;

  __device__ const u8* payload() const { return team_.scratch.payload; }
  __device__ u32 unary_start() const { return table_ + listed_; }
  __device__ u32 word_at(u32 index) const { return as<u32>(payload() + 4 * index); }

  /// Each thread counts the ones of so many words, from that in which the unary parts start.
  __device__ u32 words_each() const { return ceil_div(end_ / 4 - unary_start() / 4, team_threads); }

  /// The table's, in that first word.
  __device__ u32 stray_ones() const {
    return __popc(lowest_bits(word_at(unary_start() / 4), unary_start() % 4 * 8));
  }

  /// By fixed part, and then by unary part. It is aligned to its size. A few bytes either side of
  /// it are read, and not used.
  __device__ u8* symbol_table() const { return reinterpret_cast<u8*>(team_.scratch.histogram); }

  /// For each thread, the ones before its words.
  __device__ u32* ones_before() const { return team_.scratch.histogram + team_threads; }

  __device__ __forceinline__ u32 count_unary_parts() {
    const u32 first = unary_start() / 4 + team_.thread * words_each();
    u32 ones = 0;
#pragma unroll 1
    for (u32 i = first; i < min(first + words_each(), end_ / 4); ++i) ones += __popc(word_at(i));
    const Prefix<u32> prefix = team_.scan_counts(ones);
    ones_before()[team_.thread] = prefix.before;
    team_.sync();
    return prefix.total - stray_ones();
  }

  /// The bit of the payload at which a unary part starts.
  __device__ __forceinline__ u32 position_of(u32 part) const {
    u32 skipped = max(part + stray_ones(), 1U) - 1;  // The ones before that which ends the last.
    const u32 first = shared_address(ones_before());
    u32 owner = first;
#pragma unroll
    for (u32 step = team_threads / 2 * 4; step >= 4; step /= 2) {
      if (shared_at<u32>(owner + step) <= skipped) owner += step;
    }
    skipped -= shared_at<u32>(owner);
    u32 index = unary_start() / 4 + (owner - first) / 4 * words_each();
    u32 word = word_at(index);
#pragma unroll 1
    for (; __popc(word) <= skipped; word = word_at(++index)) skipped -= __popc(word);
    u32 bit = 0;
#pragma unroll
    for (u32 step = 16; step > 0; step /= 2) {
      if (__popc(lowest_bits(word, bit + step)) <= skipped) bit += step;
    }
    return part == 0 ? 8 * unary_start() : 32 * index + bit + 1;
  }

  /// Gives the address of the symbol table's row for each symbol of a group in turn.
  class Rows {
   public:
    __device__ Rows(const u8* table, const u8* units, u32 bits, u32 first)
        : table_(shared_address(table)),
          word_(bits_at(units, (first / unit_symbols * unit_symbols + first / group % 2) * bits)),
          mask_((unary_values << bits) - unary_values),
          step_(2 * bits) {
      word_ = __funnelshift_l(word_, word_, 5);
    }

    __device__ u32 next() {
      const u32 row = (word_ & mask_) | table_;
      word_ = __funnelshift_r(word_, word_, step_);
      return row;
    }

   private:
    u32 table_;
    u32 word_;
    u32 mask_;
    u32 step_;
  };

  /// The symbols of the four unary parts that start at a window's top bit. Returns where the last
  /// ends, or all ones if the window holds fewer.
  __device__ __forceinline__ static u32 read_quad(u32 window, Rows& rows, u32& symbols) {
    u32 last = 32;
    symbols = 0;
#pragma unroll
    for (u32 i = 0; i < 4; ++i) {
      const u32 one = highest_one(window);
      window = lowest_bits(window, one);
      symbols += u32{(&shared_at<u8>(rows.next() + last - one))[-1]} << (8 * i);
      last = one;
    }
    return last;
  }

  /// Writes the symbols that have a unary part to the scratch's tile, from `to` on. Returns whether
  /// the thread's were valid.
  template <bool IsRice>
  __device__ __forceinline__ bool read_unary_parts(u32 parts, u32 to) {
    const u32 each = ceil_div(parts, team_threads * group) * group;
    u32 first = team_.thread * each;
    if (first >= parts) return true;
    const u32 end = min(first + each, parts);
    u32 position = position_of(first);
    bool valid = true;
#pragma unroll 1
    do {
      const Rows all(symbol_table(), payload() + fixed_, IsRice ? code_.fixed_bits() : 0, first);
      u8* const symbols = team_.scratch.tile + (to + first);
      const u32 near = __brev(bits_at(payload(), position));
      const u32 far = __brev(bits_at(payload() + 4, position));
      Rows rows = all;
      uint2 quads;
      const u32 middle = read_quad(near, rows, quads.x);
      const u32 last = read_quad(__funnelshift_rc(far, near, middle), rows, quads.y);
      as<uint2>(symbols) = quads;
      if (static_cast<int>(middle | last) >= 0) {
        position += 64 - middle - last;
      } else if (__popc(near) < end - first) {
        rows = all;
#pragma unroll 1
        for (u32 i = 0; i < min(end - first, group); ++i) {
          const u32 length = __ffs(static_cast<int>(bits_at(payload(), position)));
          valid = valid && length != 0;
          symbols[i] = shared_at<u8>(rows.next() + length - 1);
          position += length;
        }
      }
      first += group;
    } while (first < end);
    return valid;
  }

  /// The eight symbols whose codes are the nibbles of `codes`. Moves `next` past their escapes.
  __device__ __forceinline__ uint2 expand_half(u32 codes, u32 escapes, u32 named, u32& next) const {
    // One byte permutation decodes four symbols: selectors 0 to 2 pick from `named`, and the k-th
    // escape adds k to its code 3, to pick the k-th of the next four escaped bytes.
    const u32 running = escapes * 0x11111111;
    const u32 bits_of_first = (running >> 9) & 0x38;
    const u32 raised = running + 0x33333333 - bits_of_first * (0x11110000 / 8);
    const u32 selectors = pick_bits(raised, codes, escapes * 7);
    const u32* word = &as<u32>(team_.scratch.tile + (next & ~3U));
    const u32 low = __funnelshift_r(word[0], word[1], 8 * next);
    const u32 high = __funnelshift_r(word[1], word[2], 8 * next);
    next += running >> 28;
    return {permute(named, low, selectors),
            permute(named, __funnelshift_rc(low, high, bits_of_first), selectors >> 16)};
  }

  /// Decodes the units of the escaping code, whose escaped symbols lie from `next` to `end` in the
  /// scratch's tile. Returns whether it takes just those.
  template <bool HasWholeRows>
  __device__ __forceinline__ bool expand(u32 next, u32 end) {
    const u32 named = lowest_bits(word_at(table_ / 4), 8 * listed_);
#pragma unroll 1
    for (u32 start = 0; start < count_; start += 2 * row_symbols) {
      const u32 first = start + team_.thread * unit_symbols;
      const auto has = [&](u32 r) { return HasWholeRows || first + r * row_symbols < count_; };
      const u32* const own_units = &as<u32>(payload() + fixed_ + first / 4);
      u32 units[2];
      u32 escapes[2];
#pragma unroll
      for (u32 r = 0; r < 2; ++r) {
        units[r] = has(r) ? own_units[r * team_threads] : 0;
        escapes[r] = units[r] & units[r] >> 1 & 0x55555555;
      }
      const bool overwrites = next < start + 2 * row_symbols;
      // Its barrier also makes the escaped symbols visible.
      const RowStarts starts = team_.scan_rows(__popc(escapes[0]), __popc(escapes[1]), next);
      if (next > end) return false;
      uint4 symbols[2] = {};
#pragma unroll
      for (u32 r = 0; r < 2; ++r) {
        if (!has(r)) break;
        u32 own = starts.of[r];
        const uint2 low = expand_half(units[r] & 0x33333333, escapes[r] & 0x11111111, named, own);
        const uint2 high =
            expand_half(units[r] >> 2 & 0x33333333, escapes[r] >> 2 & 0x11111111, named, own);
        symbols[r] = {low.x, low.y, high.x, high.y};
      }
      if (overwrites) team_.sync();
#pragma unroll
      for (u32 r = 0; r < 2; ++r) {
        if (!has(r)) break;
        as<uint4>(team_.scratch.tile + (first + r * row_symbols)) = symbols[r];
      }
    }
    return next == end;
  }

  Team& team_;
  RankCode code_;
  u32 count_;
  u32 listed_;
  u32 fixed_;
  u32 table_;
  u32 end_;
};

}  // namespace venturi::codec::gpu
