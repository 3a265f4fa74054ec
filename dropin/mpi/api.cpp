// The functions of MPI's that we stand in for, as front.cpp calls them: each first gets the one
// that the program would have called without us.
#include "dropin/mpi/collective.hpp"
#include "dropin/mpi/wrapper.hpp"

namespace venturi::dropin {
namespace {

using Kind = OperationKind;

// A count is an int, or in the functions whose names end in _c an MPI_Count. Ranks may mix the two.

template <class Count>
int allreduce(int (*stock)(const void*, void*, Count, MPI_Datatype, MPI_Op, MPI_Comm),
              const void* input, void* output, Count count, MPI_Datatype type, MPI_Op op,
              MPI_Comm comm) {
  return run_collective(
      {Kind::allreduce, comm, {input, count, type}, {output, count, type}, op},
      [&](const void* from, void* to) { return stock(from, to, count, type, op, comm); });
}

template <class Count>
int reduce(int (*stock)(const void*, void*, Count, MPI_Datatype, MPI_Op, int, MPI_Comm),
           const void* input, void* output, Count count, MPI_Datatype type, MPI_Op op, int root,
           MPI_Comm comm) {
  return run_collective(
      {Kind::reduce, comm, {input, count, type}, {output, count, type}, op, root},
      [&](const void* from, void* to) { return stock(from, to, count, type, op, root, comm); });
}

template <class Count, Kind kind>
int exchange(int (*stock)(const void*, Count, MPI_Datatype, void*, Count, MPI_Datatype, MPI_Comm),
             const void* input, Count sent, MPI_Datatype sent_type, void* output, Count taken,
             MPI_Datatype taken_type, MPI_Comm comm) {
  return run_collective({kind, comm, {input, sent, sent_type}, {output, taken, taken_type}},
                        [&](const void* from, void* to) {
                          return stock(from, sent, sent_type, to, taken, taken_type, comm);
                        });
}

template <class Count>
int broadcast(int (*stock)(void*, Count, MPI_Datatype, int, MPI_Comm), void* buffer, Count count,
              MPI_Datatype type, int root, MPI_Comm comm) {
  return run_collective(
      {Kind::broadcast, comm, {}, {buffer, count, type}, MPI_OP_NULL, root},
      [&](const void* /*from*/, void* to) { return stock(to, count, type, root, comm); });
}

int free_communicator(int (*stock)(MPI_Comm*), MPI_Comm* comm) {
  return comm == nullptr ? stock(comm) : end_with_wrapper(*comm, [&] { return stock(comm); });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are MPI's.
extern "C" {

/// For the moment after MPI_Init. Returns false if this library is linked to another copy of MPI.
bool venturi_MPI_start(bool is_profiled) noexcept {
  if (!mpi_is_running()) return false;
  try {
    start_wrappers(is_profiled);
  } catch (...) {
    log_line(LogLevel::warn, LogLevel::warn, current_error().what());
    PMPI_Abort(MPI_COMM_WORLD, 1);  // The ranks no longer agree on which calls have been made.
  }
  return true;
}

auto* venturi_MPI_Allreduce = allreduce<int>;
auto* venturi_MPI_Allreduce_c = allreduce<MPI_Count>;
auto* venturi_MPI_Reduce = reduce<int>;
auto* venturi_MPI_Reduce_c = reduce<MPI_Count>;
auto* venturi_MPI_Allgather = exchange<int, Kind::allgather>;
auto* venturi_MPI_Allgather_c = exchange<MPI_Count, Kind::allgather>;
auto* venturi_MPI_Alltoall = exchange<int, Kind::alltoall>;
auto* venturi_MPI_Alltoall_c = exchange<MPI_Count, Kind::alltoall>;
auto* venturi_MPI_Bcast = broadcast<int>;
auto* venturi_MPI_Bcast_c = broadcast<MPI_Count>;
auto* venturi_MPI_Comm_free = free_communicator;
auto* venturi_MPI_Comm_disconnect = free_communicator;

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace venturi::dropin
