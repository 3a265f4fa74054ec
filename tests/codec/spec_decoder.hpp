// A decoder that follows docs/format.md bit by bit, and shares no code with the library.
#pragma once

#include <cstdint>
#include <vector>

namespace venturi::test {

/// Expects a valid frame.
std::vector<std::uint8_t> decode_by_the_spec(const std::vector<std::uint8_t>& frame,
                                             const std::vector<std::uint8_t>& base = {});

}  // namespace venturi::test
