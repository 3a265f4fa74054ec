// The collectives that the preloaded library stands in for.
#include "dropin/mpi/narrowing.hpp"

namespace venturi::dropin {
namespace {

using enum CountPlace::Form;
using enum CountPlace::Readers;

constexpr CollectiveParameters of_allreduce{5, {{{1, 2, one}}}};
constexpr CollectiveParameters of_reduce{6, {{{1, 2, one, root}, {0, 2, one, leaves}}}};
constexpr CollectiveParameters of_reduce_scatter{5, {{{1, 2, by_own_rank}}}};
constexpr CollectiveParameters of_bcast{4, {{{0, 1, one}}}};
constexpr CollectiveParameters of_allgather{6, {{{0, 1, one}, {3, 4, one}}}};
constexpr CollectiveParameters of_allgatherv{7, {{{0, 1, one}, {3, 4, by_peer}}}};
constexpr CollectiveParameters of_alltoallv{8, {{{0, 1, by_peer}, {4, 5, by_peer}}}};
constexpr CollectiveParameters of_gather{7, {{{0, 1, one, leaves}, {3, 4, one, root}}}};
constexpr CollectiveParameters of_gatherv{8, {{{0, 1, one, leaves}, {3, 4, by_peer, root}}}};
constexpr CollectiveParameters of_scatter{7, {{{0, 1, one, root}, {3, 4, one, leaves}}}};
constexpr CollectiveParameters of_scatterv{8, {{{0, 1, by_peer, root}, {4, 5, one, leaves}}}};

}  // namespace

/// A non-blocking one's form for large counts is unexported: narrowed arrays would have to outlive
/// the call.
#define VENTURI_STAND_IN_FOR_COLLECTIVE(name, non_blocking, parameters)                           \
  VENTURI_STAND_IN(name)                                                                          \
  VENTURI_STAND_IN_BY(P##name, name)                                                              \
  VENTURI_STAND_IN(non_blocking)                                                                  \
  extern "C" int name##_c(VENTURI_WORDS) {                                                        \
    static constinit Targets for_ints(#name, #name);                                              \
    VENTURI_PASS_ON(name##_c, name##_c,                                                           \
                    call_with_ints(#name "_c", for_ints, __builtin_return_address(0), parameters, \
                                   {VENTURI_ARGUMENTS}))                                          \
  }

// NOLINTBEGIN(readability-identifier-naming): the names are MPI's.
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, of_allreduce)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Reduce, MPI_Ireduce, of_reduce)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Reduce_scatter, MPI_Ireduce_scatter, of_reduce_scatter)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, of_allreduce)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Bcast, MPI_Ibcast, of_bcast)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Allgather, MPI_Iallgather, of_allgather)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Allgatherv, MPI_Iallgatherv, of_allgatherv)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Alltoall, MPI_Ialltoall, of_allgather)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Alltoallv, MPI_Ialltoallv, of_alltoallv)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Alltoallw, MPI_Ialltoallw, of_alltoallv)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Gather, MPI_Igather, of_gather)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Gatherv, MPI_Igatherv, of_gatherv)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Scatter, MPI_Iscatter, of_scatter)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Scatterv, MPI_Iscatterv, of_scatterv)
// NOLINTEND(readability-identifier-naming)

}  // namespace venturi::dropin
