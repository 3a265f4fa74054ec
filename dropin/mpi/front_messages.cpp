#include "dropin/mpi/front_messages.hpp"

#include "dropin/mpi/stand_in.hpp"

// Apart from the collectives that we serve, these are the calls of MPI 3.1 that can wait for
// another rank, or that a program repeats until another rank has acted.
// clang-format off
#define VENTURI_BLOCKING(X) \
  X(Barrier) X(Comm_accept) X(Comm_connect) X(Comm_join) X(Comm_spawn) \
  X(Comm_spawn_multiple) X(Comm_set_info) X(Intercomm_create) X(Intercomm_merge) X(Lookup_name) \
  X(File_open) X(File_close) X(File_sync) X(File_preallocate) X(File_seek_shared) \
  X(File_set_view) X(File_set_size) X(File_set_info) X(File_set_atomicity) \
  X(File_read_all_end) X(File_read_at_all_end) X(File_read_ordered_end) \
  X(File_write_all_end) X(File_write_at_all_end) X(File_write_ordered_end) \
  X(Win_create_dynamic) X(Win_free) X(Win_set_info) X(Win_fence) X(Win_post) X(Win_start) \
  X(Win_complete) X(Win_wait) X(Win_test) X(Win_sync) X(Win_lock) X(Win_lock_all) X(Win_unlock) \
  X(Win_unlock_all) X(Win_flush) X(Win_flush_all) X(Win_flush_local) X(Win_flush_local_all)

// These have a form for large counts too.
#define VENTURI_BLOCKING_WITH_COUNTS(X) \
  X(Scan) X(Exscan) X(Buffer_detach) X(Win_create) X(Win_allocate) X(Win_allocate_shared) \
  X(Neighbor_allgather) X(Neighbor_allgatherv) \
  X(Neighbor_alltoall) X(Neighbor_alltoallv) X(Neighbor_alltoallw) \
  X(File_read_all) X(File_read_at_all) X(File_read_ordered) X(File_read_shared) \
  X(File_write_all) X(File_write_at_all) X(File_write_ordered) X(File_write_shared) \
  X(File_read_all_begin) X(File_read_at_all_begin) X(File_read_ordered_begin) \
  X(File_write_all_begin) X(File_write_at_all_begin) X(File_write_ordered_begin)

// MPI may make a rank wait for the others while it sets up a persistent collective.
#define VENTURI_PERSISTENT_COLLECTIVES(X) \
  X(Allgather) X(Allgatherv) X(Allreduce) X(Alltoall) X(Alltoallv) X(Alltoallw) X(Bcast) X(Exscan) \
  X(Gather) X(Gatherv) X(Reduce) X(Reduce_scatter) X(Reduce_scatter_block) X(Scan) X(Scatter) \
  X(Scatterv) X(Neighbor_allgather) X(Neighbor_allgatherv) \
  X(Neighbor_alltoall) X(Neighbor_alltoallv) X(Neighbor_alltoallw)

#define VENTURI_NON_BLOCKING_COLLECTIVES(X) \
  X(Iallgather) X(Iallgatherv) X(Iallreduce) X(Ialltoall) X(Ialltoallv) X(Ialltoallw) X(Ibcast) \
  X(Igather) X(Igatherv) X(Ireduce) X(Ireduce_scatter) X(Ireduce_scatter_block) X(Iscatter) \
  X(Iscatterv)
// clang-format on

#define VENTURI_EXPORT_BLOCKING(name) VENTURI_STAND_IN_BY(MPI_##name, MPI_blocking)

#define VENTURI_UNEXPORTED_AS(name, handler, only_counts)                                        \
  Unexported{#name, [](VENTURI_WORDS) { VENTURI_PASS_ON(name, handler, report_absence(#name)) }, \
             only_counts},
#define VENTURI_UNEXPORTED(name, handler) VENTURI_UNEXPORTED_AS(name, handler, false)
#define VENTURI_UNEXPORTED_COUNTED(name) VENTURI_UNEXPORTED_AS(MPI_##name##_c, MPI_##name##_c, true)
#define VENTURI_UNEXPORTED_BLOCKING(name) VENTURI_UNEXPORTED(MPI_##name, MPI_blocking)
#define VENTURI_UNEXPORTED_LARGE(name) VENTURI_UNEXPORTED_BLOCKING(name##_c)
#define VENTURI_UNEXPORTED_INIT(name) \
  VENTURI_UNEXPORTED_BLOCKING(name##_init) VENTURI_UNEXPORTED_LARGE(name##_init)

namespace venturi::dropin {

// NOLINTBEGIN(readability-identifier-naming): the names are MPI's.
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Send, b)
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Ssend, b)
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Bsend, b)
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Rsend, b)
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Isend, b)
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Issend, b)
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Ibsend, b)
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Irsend, b)
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Recv, b)
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Irecv, b)
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Mrecv, b)
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Imrecv, b)
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Sendrecv_replace, b)
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Send_init, b)
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Ssend_init, b)
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Bsend_init, b)
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Rsend_init, b)
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Recv_init, b)
VENTURI_STAND_IN_WITH_LARGE_COUNTS(MPI_Sendrecv, b | g)
VENTURI_STAND_IN(MPI_Probe)
VENTURI_STAND_IN(MPI_Iprobe)
VENTURI_STAND_IN(MPI_Mprobe)
VENTURI_STAND_IN(MPI_Improbe)
VENTURI_STAND_IN(MPI_Start)
VENTURI_STAND_IN(MPI_Startall)
VENTURI_STAND_IN(MPI_Cancel)
VENTURI_STAND_IN(MPI_Request_free)
VENTURI_STAND_IN(MPI_Request_get_status)
VENTURI_STAND_IN(MPI_Wait)
VENTURI_STAND_IN(MPI_Waitall)
VENTURI_STAND_IN(MPI_Waitany)
VENTURI_STAND_IN(MPI_Waitsome)
VENTURI_STAND_IN(MPI_Test)
VENTURI_STAND_IN(MPI_Testall)
VENTURI_STAND_IN(MPI_Testany)
VENTURI_STAND_IN(MPI_Testsome)

VENTURI_STAND_IN(MPI_Comm_dup)
VENTURI_STAND_IN(MPI_Comm_dup_with_info)
VENTURI_STAND_IN(MPI_Comm_idup)
VENTURI_STAND_IN(MPI_Comm_create)
VENTURI_STAND_IN(MPI_Comm_create_group)
VENTURI_STAND_IN(MPI_Comm_split)
VENTURI_STAND_IN(MPI_Comm_split_type)
VENTURI_STAND_IN(MPI_Cart_create)
VENTURI_STAND_IN(MPI_Cart_sub)
VENTURI_STAND_IN(MPI_Graph_create)
VENTURI_STAND_IN(MPI_Dist_graph_create)
VENTURI_STAND_IN(MPI_Dist_graph_create_adjacent)

// Under MPICH we swap an error handler for a moment, unless another thread calls MPI.
VENTURI_EXPORT_BLOCKING(Comm_get_errhandler)
VENTURI_EXPORT_BLOCKING(Comm_set_errhandler)

VENTURI_BLOCKING(VENTURI_EXPORT_BLOCKING)
VENTURI_BLOCKING_WITH_COUNTS(VENTURI_EXPORT_BLOCKING)
// NOLINTEND(readability-identifier-naming)

std::span<const Unexported> unexported_stand_ins() {
  // clang-format off
  static constexpr std::array all = {
      VENTURI_BLOCKING_WITH_COUNTS(VENTURI_UNEXPORTED_LARGE)
      VENTURI_PERSISTENT_COLLECTIVES(VENTURI_UNEXPORTED_INIT)
      VENTURI_NON_BLOCKING_COLLECTIVES(VENTURI_UNEXPORTED_COUNTED)
      VENTURI_UNEXPORTED_BLOCKING(Barrier_init)
      VENTURI_UNEXPORTED_BLOCKING(Parrived)
      VENTURI_UNEXPORTED_BLOCKING(Comm_create_from_group)
      VENTURI_UNEXPORTED_BLOCKING(Intercomm_create_from_groups)
      VENTURI_UNEXPORTED_BLOCKING(Session_finalize)
      VENTURI_UNEXPORTED_BLOCKING(Comm_flush_buffer)
      VENTURI_UNEXPORTED_BLOCKING(Session_flush_buffer)
      VENTURI_UNEXPORTED_BLOCKING(Buffer_flush)
      VENTURI_UNEXPORTED_BLOCKING(Comm_detach_buffer)
      VENTURI_UNEXPORTED_LARGE(Comm_detach_buffer)
      VENTURI_UNEXPORTED_BLOCKING(Session_detach_buffer)
      VENTURI_UNEXPORTED_LARGE(Session_detach_buffer)
      VENTURI_UNEXPORTED(MPI_Request_get_status_all, MPI_Request_get_status_of_many)
      VENTURI_UNEXPORTED(MPI_Request_get_status_any, MPI_Request_get_status_of_many)
      VENTURI_UNEXPORTED(MPI_Request_get_status_some, MPI_Request_get_status_of_many)
      VENTURI_UNEXPORTED(MPI_Isendrecv, MPI_Isendrecv)
      VENTURI_UNEXPORTED(MPI_Isendrecv_c, MPI_Isendrecv_c)
      VENTURI_UNEXPORTED(MPI_Isendrecv_replace, MPI_Isendrecv_replace)
      VENTURI_UNEXPORTED(MPI_Isendrecv_replace_c, MPI_Isendrecv_replace_c)};
  // clang-format on
  return all;
}

}  // namespace venturi::dropin
