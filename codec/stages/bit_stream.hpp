// Values of any width at any bit of the scratch's payload, which many threads fill at once.
#pragma once

#include "codec/team.hpp"

namespace venturi::codec {

/// What an encoder returns for a result that would not fit.
inline constexpr u32 no_fit = ~0U;

/// The bytes of a payload that ends at bit `end`.
VENTURI_TEAM u32 payload_bytes_for(u32 end) {
  return end == no_fit ? no_fit : ceil_div(end, 8 * frame_unit) * frame_unit;
}

/// The most that a payload may take for a tile of `bytes`, if it is to beat the raw one.
VENTURI_TEAM u32 payload_room(u32 bytes) { return raw_payload_bytes(bytes) - frame_unit; }

/// One thread's values in a row, over bits that are zeros so far. A value has no bits beyond its
/// width.
class BitWriter {
 public:
  VENTURI_TEAM BitWriter(Team& team, u32 position)
      : payload_(team.scratch.payload), offset_(position / 32 * 4), filled_(position % 32) {}

  VENTURI_TEAM void put(u32 value, u32 width) {
    const u64 bits = u64{value} << filled_;
    word_ |= static_cast<u32>(bits);
    filled_ += width;
    if (filled_ < 32) return;
    atomic_or(payload_ + offset_, word_);
    offset_ += 4;
    filled_ -= 32;
    word_ = static_cast<u32>(bits >> 32);
  }

  VENTURI_TEAM void put(u64 value, u32 width) {
    put(static_cast<u32>(value), least(width, 32U));
    put(static_cast<u32>(value >> 32), width - least(width, 32U));
  }

  VENTURI_TEAM void finish() const {
    if (word_ != 0) atomic_or(payload_ + offset_, word_);
  }

 private:
  u8* payload_;
  u32 offset_;
  u32 filled_;
  u32 word_ = 0;
};

/// Sets bits that are zeros so far.
template <class T>
VENTURI_TEAM void put_bits(Team& team, u32 position, T value) {
  if (value == 0) return;
  BitWriter writer(team, position);
  writer.put(value, 8 * sizeof(T));
  writer.finish();
}

VENTURI_TEAM void set_bit(Team& team, u32 position) {
  atomic_or(team.scratch.payload + position / 32 * 4, 1U << position % 32);
}

/// As many bits from `position` on as a T has.
template <class T>
VENTURI_TEAM T peek_bits(const Team& team, u32 position) {
  if constexpr (sizeof(T) == 8) {
    const u8* const payload = team.scratch.payload;
    return bits_at(payload, position) | u64{bits_at(payload + 4, position)} << 32;
  } else {
    return bits_at(team.scratch.payload, position);
  }
}

template <class T>
VENTURI_TEAM T get_bits(const Team& team, u32 position, u32 width) {
  return lowest_bits(peek_bits<T>(team, position), width);
}

}  // namespace venturi::codec
