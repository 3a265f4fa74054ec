// The collectives that the preloaded library stands in for.
#include "dropin/mpi/stand_in.hpp"

namespace venturi::dropin {

#define VENTURI_STAND_IN_FOR_COLLECTIVE(name, counts) \
  VENTURI_STAND_IN_WITH_LARGE_COUNTS(name, counts)    \
  VENTURI_STAND_IN_BY(P##name, name)

// NOLINTBEGIN(readability-identifier-naming): the names are MPI's.
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Allreduce, c)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Reduce, c)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Allgather, b | e)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Alltoall, b | e)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Bcast, b)
// NOLINTEND(readability-identifier-naming)

}  // namespace venturi::dropin
