// Gives an MPI that has no functions for large counts those that the preloaded library exports.
// A program that looks whether they exist finds ours, whether or not its job is served.
#pragma once

#include "dropin/mpi/stand_in.hpp"

namespace venturi::dropin {

/// Where a collective has the count of one buffer, by the places of its parameters.
struct CountPlace {
  enum Form : std::uint8_t {
    none,
    one,
    by_own_rank,  ///< An array, for the ranks of the caller's group.
    by_peer,      ///< An array, which an array of displacements follows.
  };
  /// The ranks on which MPI reads it, unless the buffer is MPI_IN_PLACE.
  enum Readers : std::uint8_t { all, root, leaves };

  size_t buffer = 0;
  size_t count = 0;
  Form form = none;
  Readers readers = all;
};

struct CollectiveParameters {
  size_t comm;  ///< A root comes just before it.
  std::array<CountPlace, 2> counts;
};

using Words = std::array<Word, 12>;

/// Makes a call of the function `name`, which MPI lacks, by the one for ints.
int call_with_ints(const char* name, Targets& for_ints, const void* caller,
                   const CollectiveParameters& parameters, Words arguments);

}  // namespace venturi::dropin
