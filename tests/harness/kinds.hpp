// Seeded data of the kinds that the schemes are for.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/support/reference.hpp"

namespace venturi::test {

struct Kind {
  std::string name;
  ElementType type;
  std::string codec;  ///< What `auto` should take for it.
  double ratio;       ///< A little below what its construction allows that codec.
  std::function<support::Bytes(size_t bytes, u64 seed)> make;
};

const std::vector<Kind>& all_kinds();
const Kind& kind_named(std::string_view name);

/// `data` with a `share` of its elements moved by less than 2^`bits`, as integers.
support::Bytes stepped(support::Bytes data, ElementType type, double share, u32 bits, u64 seed);

/// Another version of `data`, whose tiles in turn are unchanged, or differ in few, many or all
/// elements, by little or much.
support::Bytes another_version(support::Bytes data, ElementType type, u64 seed);

/// Frames that the first release wrote: each float type, whole, short and sparse, with 0 to 5
/// levels.
std::vector<support::Bytes> version1_frames();

}  // namespace venturi::test
