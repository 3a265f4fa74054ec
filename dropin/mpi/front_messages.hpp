// The calls that matter to point-to-point messages, as the preloaded library sees them.
#pragma once

#include <span>
#include <string_view>

#include "dropin/mpi/front.hpp"

namespace venturi::dropin {

/// A function of MPI 4's that we do not export, since programs look for it to learn what their MPI
/// can do. Its callers are redirected.
struct Unexported {
  std::string_view name;
  Stock* function;
  bool only_counts;  ///< Then a call that passes us by does no harm.
};

std::span<const Unexported> unexported_stand_ins();

}  // namespace venturi::dropin
