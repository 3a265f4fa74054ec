// Learns whether all ranks of MPI_COMM_WORLD run under Venturi.
#pragma once

namespace venturi::dropin {

/// For the moment after MPI_Init. All ranks that ask get the same answer, and a rank that does not
/// ask notices nothing. It waits `patience_seconds` for one that is missing.
///
/// Where the launcher has no name service, a missing rank cannot be spared, and this throws.
bool all_ranks_are_present(double patience_seconds);

}  // namespace venturi::dropin
