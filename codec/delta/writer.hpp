// Encodes a tile against its base. This is team code.
#pragma once

#include "codec/delta/layout.hpp"
#include "codec/delta/rules.hpp"

namespace venturi::codec {

/// Both are filled up with zeros to a whole tile, and lie outside the scratch.
struct TilePair {
  const u8* tile;
  const u8* base;
  u32 bytes;
  bool has_base = true;  ///< Whether the decoder has it too.
};

/// A delta whose size is known. Making one leaves the scratch's arrays as they are.
class DeltaDraft {
 public:
  /// A tile that is no whole number of elements is taken as bytes.
  VENTURI_TEAM void make(Team& team, const TilePair& pair, u32 element_bytes) {
    element_bytes_ = (pair.bytes & (element_bytes - 1)) == 0 ? element_bytes : 1;
    with_word(element_bytes_, [&]<class Word>(Word) VENTURI_INLINED { measure<Word>(team, pair); });
  }

  /// 0 for a tile that is unchanged.
  [[nodiscard]] VENTURI_TEAM u32 payload_bytes() const { return payload_bytes_; }
  [[nodiscard]] VENTURI_TEAM ElementType type() const { return unsigned_type(element_bytes_); }

  /// To the scratch's payload, which it must fit. Ends in a barrier.
  VENTURI_TEAM void write(Team& team, const TilePair& pair) const {
    if (payload_bytes_ == 0) return;
    team.sync();
    for (const u32 t : team.threads()) {
      if (t * sizeof(u64) >= payload_bytes_) break;
      VENTURI_ROLLED
      for (u32 at = t * sizeof(u64); at < payload_bytes_; at += team_threads * sizeof(u64))
        codec::write(team.scratch.payload + at, u64{0});
    }
    team.sync();
    with_word(element_bytes_, [&]<class Word>(Word) VENTURI_INLINED {
      for (const u32 t : team.threads_with(changed_)) write_share<Word>(team, pair, t);
    });
    team.sync();
  }

 private:
  /// One scan counts the changes in its low bits, and their digits above those.
  static constexpr u32 digits_shift = DeltaLayout::changes_bits;
  static constexpr u32 changes_mask = (1U << digits_shift) - 1;

  /// Two values have one digit, the next four have two, and so on.
  template <class T>
  static VENTURI_TEAM u32 digits_in(T value) {
    return bit_length(static_cast<T>(value / 2 + 1));
  }

  /// Calls `visit(place, amount)` for those in a thread's share.
  template <class Word, class Visitor>
  VENTURI_TEAM void for_changes(const TilePair& pair, u32 thread, Visitor visit) const {
    for (u64 left = changed_[thread]; left != 0; left &= left - 1) {
      const u32 place = thread * Share<Word>::size + trailing_zeros(left);
      const size_t offset = place * sizeof(Word);
      visit(place, amount_between(read<Word>(pair.base + offset), read<Word>(pair.tile + offset)));
    }
  }

  template <class Word>
  VENTURI_TEAM u32 count_changes(Team& team, const TilePair& pair, u32 amount_bits) {
    before_ = {};
    for (const u32 t : team.threads_with(changed_)) {
      for_changes<Word>(pair, t, [&](u32 /*place*/, Wide<Word> amount) {
        before_[t] += 1 + (digits_in(amount >> amount_bits) << digits_shift);
      });
    }
    return team.scan(before_);
  }

  template <class Word>
  VENTURI_TEAM void measure(Team& team, const TilePair& pair) {
    for (const u32 t : team.threads()) changed_[t] = differences<Word>(pair.tile, pair.base, t);
    u32 counts = count_changes<Word>(team, pair, 0);
    const u32 changes = counts & changes_mask;
    payload_bytes_ = 0;
    if (changes == 0) return;
    const u32 digits = counts >> digits_shift;
    layout_ = {pair.bytes / u32{sizeof(Word)}, changes,
               digits < 2 * changes ? 0 : digits / changes - 1};
    if (layout_.amount_bits != 0) counts = count_changes<Word>(team, pair, layout_.amount_bits);
    payload_bytes_ = payload_bytes_for(layout_.stops + 2 * (counts >> digits_shift));
  }

  template <class Word>
  VENTURI_TEAM void write_share(Team& team, const TilePair& pair, u32 thread) const {
    using Amount = Wide<Word>;
    const DeltaLayout layout = layout_;
    u32 change = before_[thread] & changes_mask;
    if (change == 0) put_bits(team, 0, layout.changes | layout.amount_bits << digits_shift);
    BitWriter lows(team, layout.lows_of(change));
    BitWriter stops(team, layout.stops + (before_[thread] >> digits_shift));
    BitWriter digits(team, layout.digits(payload_bytes_) + (before_[thread] >> digits_shift));
    for_changes<Word>(pair, thread, [&](u32 place, Amount amount) VENTURI_INLINED {
      if (layout.has_marks()) set_bit(team, layout.mark_of(change++, place));
      lows.put(lowest_bits(place, layout.place_bits), layout.place_bits);
      lows.put(lowest_bits(amount, layout.amount_bits), layout.amount_bits);
      const Amount high = amount >> layout.amount_bits;
      const u32 length = digits_in(high);
      stops.put(Amount{1} << (length - 1), length);
      digits.put(lowest_bits(high + 2, length), length);
    });
    lows.finish();
    stops.finish();
    digits.finish();
  }

  Each<u64> changed_;  ///< A bit for each element of a share.
  Each<u32> before_;   ///< The changes and digits of the shares before it.
  DeltaLayout layout_;
  u32 element_bytes_ = 1;
  u32 payload_bytes_ = 0;
};

/// Whether the float scheme is sure to need `payload_bytes` or more. An element that is not zero
/// costs it a bit for its symbol, which has 8 bits at most, and the bits that its planes have.
template <class Word>
VENTURI_TEAM bool floats_need(Team& team, const u8* tile, u32 payload_bytes) {
  // A GPU's threads take few each, since all wait for the slowest.
  struct alignas(16) Piece {
    Word elements[(on_gpu ? 16 : share_bytes) / sizeof(Word)];
  };
  // So many bytes are enough for a dense tensor.
  const u32 sampled =
      least(round_up((sizeof(Word) == 1 ? 11 : 3) * payload_bytes + 1, share_bytes), tile_bytes);
  Each<u32> nonzeros{};
  Each<u32> used{};
  for (const u32 t : team.threads()) {
    if (t * sizeof(Piece) >= sampled) break;
    VENTURI_ROLLED
    for (u32 at = t * sizeof(Piece); at < sampled; at += team_threads * sizeof(Piece)) {
      const auto piece = read<Piece>(tile + at);
      Word any = 0;
      u32 count = 0;
      VENTURI_UNROLLED
      for (const Word element : piece.elements) {
        any |= element;
        count += element != 0 ? 1 : 0;
      }
      used[t] |= static_cast<u32>(any);
      nonzeros[t] += count;
    }
  }
  const u32 each = greatest(count_ones(team.bitwise_or(used)), 8U) - 7;
  return team.sum(nonzeros) * each >= 8 * payload_bytes;
}

/// Drafts a delta, and returns whether nothing that the tile could become without a base is
/// shorter.
VENTURI_TEAM bool draft_sure_delta(Team& team, const DeltaRules& rules, const TilePair& pair,
                                   DeltaDraft& delta) {
  delta.make(team, pair, rules.element_bytes);
  if (delta.payload_bytes() == 0) return true;
  return rules.has_only_floats &&
         with_word(rules.element_bytes, [&]<class Word>(Word) VENTURI_INLINED {
           return floats_need<Word>(team, pair.tile, delta.payload_bytes());
         });
}

/// Where that draft, of `first_bytes`, was not sure. Returns whether a delta beats what the tile
/// became alone, which also gives the type of bytes, and if so drafts it. Keeping the first draft
/// meanwhile would have a GPU spill it for every tile.
VENTURI_TEAM bool draft_shorter_delta(Team& team, const DeltaRules& rules, const TilePair& pair,
                                      u32 first_bytes, ElementType alone_type, u32 alone_bytes,
                                      DeltaDraft& delta) {
  VENTURI_ROLLED
  for (u32 size = rules.has_unknown_type ? element_bytes(alone_type) : rules.element_bytes;;
       size = rules.element_bytes) {
    const bool is_like_first = size == rules.element_bytes;
    if (is_like_first && first_bytes >= alone_bytes) return false;
    delta.make(team, pair, size);
    if (is_like_first || delta.payload_bytes() < first_bytes)
      return delta.payload_bytes() < alone_bytes;
  }
}

}  // namespace venturi::codec
