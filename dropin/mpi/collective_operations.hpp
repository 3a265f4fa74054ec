// Runs one of MPI's collectives as operations of ours.
#pragma once

#include "dropin/mpi/collective_choice.hpp"

namespace venturi::dropin {

/// Collective, for a call that the ranks chose to compress.
void run_compressed(const PlacedCall& call, const CollectiveChoice& choice);

}  // namespace venturi::dropin
