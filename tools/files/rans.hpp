// Codes a long stream of bytes by their frequencies, with range asymmetric numeral systems (rANS).
// docs/format.md specifies it.
#pragma once

#include <span>
#include <vector>

#include "codec/cpu/rank_steps.hpp"

namespace venturi::files::rans {

using Counts = codec::cpu::SymbolCounts;

/// The bits of an ideal code for bytes that occur so often.
double entropy_bits(const Counts& counts);

/// Appends the code of at least one byte.
void encode(std::span<const u8> bytes, std::vector<u8>& code);

/// Returns whether `code` is the code of so many bytes. It trusts nothing in that.
[[nodiscard]] bool decode(std::span<const u8> code, std::span<u8> bytes);

}  // namespace venturi::files::rans
