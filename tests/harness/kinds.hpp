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

/// Frames that the first release wrote: each float type, whole, short and sparse, with 0 to 5
/// levels.
std::vector<support::Bytes> version1_frames();

}  // namespace venturi::test
