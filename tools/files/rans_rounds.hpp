// What rANS's plain loops and those for AVX2 share. Bytes take turns on the states, and one turn of
// each is a *round*.
#pragma once

#include <array>
#include <span>

#include "base/portable.hpp"

namespace venturi::files::rans {

inline constexpr u32 slot_bits = 12;
inline constexpr u32 slots = 1 << slot_bits;
inline constexpr u32 word_bits = 16;
/// A state stays below 2^31, where AVX2 can compare it and convert it to a float.
inline constexpr u32 least_state = 1 << 15;
/// A state of a byte's frequency times 2^this gives up a word before it takes that byte.
inline constexpr u32 full_shift = 31 - slot_bits;
inline constexpr size_t round_bytes = 32;

using States = std::array<u32, round_bytes>;
/// For each byte, its first slot above `slot_bits` with its frequency.
using Ranges = std::array<u32, 256>;
/// For each slot, from the top: its place among its byte's, that one's frequency, and the byte.
using Owners = std::array<u32, slots>;

// These two are only on x86-64.

/// Takes whole rounds, the last first. Returns where their words start, which end at `words`. It
/// may overwrite a vector before them.
u8* encode_rounds_avx2(std::span<const u8> bytes, const Ranges& ranges, States& states, u8* words);

/// Takes rounds while neither span can run out, and leaves the rest of each.
void decode_rounds_avx2(std::span<const u8>& words, const Owners& owners, States& states,
                        std::span<u8>& bytes);

}  // namespace venturi::files::rans
