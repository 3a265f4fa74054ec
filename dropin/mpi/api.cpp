// The functions of MPI's that we stand in for, as front.cpp calls them: each first gets the one
// that the program would have called without us.
#include "dropin/mpi/collective.hpp"
#include "dropin/mpi/wrapper.hpp"

namespace venturi::dropin {
namespace {

using Kind = OperationKind;

// A count is an int, or in the functions whose names end in _c an MPI_Count. Ranks may mix the two.
// A `Request` is what the non-blocking form has after the communicator, and else nothing.

template <class Count>
using Displacement = std::conditional_t<std::is_same_v<Count, int>, int, MPI_Aint>;

template <class... Request, class Stock>
int run(const MpiCall& call, const Stock& stock) {
  if constexpr (sizeof...(Request) == 0) {
    return run_collective(call, stock);
  } else {
    const int result = stock(call.send.start, const_cast<void*>(call.receive.start));
    if (result == MPI_SUCCESS) count_started(call);
    return result;
  }
}

/// An allreduce, or a reduce-scatter of equal blocks.
template <Kind kind, class Count, class... Request>
int reduce_for_all(int (*stock)(const void*, void*, Count, MPI_Datatype, MPI_Op, MPI_Comm,
                                Request...),
                   const void* input, void* output, Count count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm, Request... request) {
  return run<Request...>({kind, comm, {input, count, type}, {output, count, type}, op},
                         [&](const void* from, void* to) {
                           return stock(from, to, count, type, op, comm, request...);
                         });
}

template <class Count, class... Request>
int reduce(int (*stock)(const void*, void*, Count, MPI_Datatype, MPI_Op, int, MPI_Comm, Request...),
           const void* input, void* output, Count count, MPI_Datatype type, MPI_Op op, int root,
           MPI_Comm comm, Request... request) {
  return run<Request...>(
      {Kind::reduce, comm, {input, count, type}, {output, count, type}, op, root},
      [&](const void* from, void* to) {
        return stock(from, to, count, type, op, root, comm, request...);
      });
}

template <class Count, class... Request>
int reduce_scatter(int (*stock)(const void*, void*, const Count*, MPI_Datatype, MPI_Op, MPI_Comm,
                                Request...),
                   const void* input, void* output, const Count* counts, MPI_Datatype type,
                   MPI_Op op, MPI_Comm comm, Request... request) {
  const MpiParts parts{counts};
  return run<Request...>(
      {Kind::reducescatter, comm, {input, 0, type, 0, &parts}, {output, 0, type, 0, &parts}, op},
      [&](const void* from, void* to) {
        return stock(from, to, counts, type, op, comm, request...);
      });
}

template <class Count, class... Request>
int broadcast(int (*stock)(void*, Count, MPI_Datatype, int, MPI_Comm, Request...), void* buffer,
              Count count, MPI_Datatype type, int root, MPI_Comm comm, Request... request) {
  return run<Request...>({Kind::broadcast, comm, {}, {buffer, count, type}, MPI_OP_NULL, root},
                         [&](const void* /*from*/, void* to) {
                           return stock(to, count, type, root, comm, request...);
                         });
}

/// An all-gather or an all-to-all.
template <Kind kind, class Count, class... Request>
int exchange(int (*stock)(const void*, Count, MPI_Datatype, void*, Count, MPI_Datatype, MPI_Comm,
                          Request...),
             const void* input, Count sent, MPI_Datatype sent_type, void* output, Count taken,
             MPI_Datatype taken_type, MPI_Comm comm, Request... request) {
  return run<Request...>({kind, comm, {input, sent, sent_type}, {output, taken, taken_type}},
                         [&](const void* from, void* to) {
                           return stock(from, sent, sent_type, to, taken, taken_type, comm,
                                        request...);
                         });
}

/// A gather or a scatter.
template <Kind kind, class Count, class... Request>
int exchange_with_root(int (*stock)(const void*, Count, MPI_Datatype, void*, Count, MPI_Datatype,
                                    int, MPI_Comm, Request...),
                       const void* input, Count sent, MPI_Datatype sent_type, void* output,
                       Count taken, MPI_Datatype taken_type, int root, MPI_Comm comm,
                       Request... request) {
  return run<Request...>(
      {kind, comm, {input, sent, sent_type}, {output, taken, taken_type}, MPI_OP_NULL, root},
      [&](const void* from, void* to) {
        return stock(from, sent, sent_type, to, taken, taken_type, root, comm, request...);
      });
}

template <class Count, class... Request>
int gather_parts(int (*stock)(const void*, Count, MPI_Datatype, void*, const Count*,
                              const Displacement<Count>*, MPI_Datatype, int, MPI_Comm, Request...),
                 const void* input, Count sent, MPI_Datatype sent_type, void* output,
                 const Count* taken, const Displacement<Count>* places, MPI_Datatype taken_type,
                 int root, MPI_Comm comm, Request... request) {
  const MpiParts parts{taken, places};
  return run<Request...>({Kind::gather,
                          comm,
                          {input, sent, sent_type},
                          {output, 0, taken_type, 0, &parts},
                          MPI_OP_NULL,
                          root},
                         [&](const void* from, void* to) {
                           return stock(from, sent, sent_type, to, taken, places, taken_type, root,
                                        comm, request...);
                         });
}

template <class Count, class... Request>
int scatter_parts(int (*stock)(const void*, const Count*, const Displacement<Count>*, MPI_Datatype,
                               void*, Count, MPI_Datatype, int, MPI_Comm, Request...),
                  const void* input, const Count* sent, const Displacement<Count>* places,
                  MPI_Datatype sent_type, void* output, Count taken, MPI_Datatype taken_type,
                  int root, MPI_Comm comm, Request... request) {
  const MpiParts parts{sent, places};
  return run<Request...>({Kind::scatter,
                          comm,
                          {input, 0, sent_type, 0, &parts},
                          {output, taken, taken_type},
                          MPI_OP_NULL,
                          root},
                         [&](const void* from, void* to) {
                           return stock(from, sent, places, sent_type, to, taken, taken_type, root,
                                        comm, request...);
                         });
}

template <class Count, class... Request>
int allgather_parts(int (*stock)(const void*, Count, MPI_Datatype, void*, const Count*,
                                 const Displacement<Count>*, MPI_Datatype, MPI_Comm, Request...),
                    const void* input, Count sent, MPI_Datatype sent_type, void* output,
                    const Count* taken, const Displacement<Count>* places, MPI_Datatype taken_type,
                    MPI_Comm comm, Request... request) {
  const MpiParts parts{taken, places};
  return run<Request...>(
      {Kind::allgather, comm, {input, sent, sent_type}, {output, 0, taken_type, 0, &parts}},
      [&](const void* from, void* to) {
        return stock(from, sent, sent_type, to, taken, places, taken_type, comm, request...);
      });
}

MpiBuffer buffer_of(const void* start, const MpiParts& parts, MPI_Datatype type) {
  return {start, 0, type, 0, &parts};
}

MpiBuffer buffer_of(const void* start, MpiParts& parts, const MPI_Datatype* types) {
  parts.types = types;
  return buffer_of(start, parts, MPI_DATATYPE_NULL);
}

/// `Types` is one type, or in MPI_Alltoallw one for each rank.
template <class Types, class Count, class... Request>
int alltoall_parts(int (*stock)(const void*, const Count*, const Displacement<Count>*, Types, void*,
                                const Count*, const Displacement<Count>*, Types, MPI_Comm,
                                Request...),
                   const void* input, const Count* sent, const Displacement<Count>* sent_places,
                   Types sent_types, void* output, const Count* taken,
                   const Displacement<Count>* taken_places, Types taken_types, MPI_Comm comm,
                   Request... request) {
  MpiParts sent_parts{sent, sent_places};
  MpiParts taken_parts{taken, taken_places};
  return run<Request...>({Kind::alltoall, comm, buffer_of(input, sent_parts, sent_types),
                          buffer_of(output, taken_parts, taken_types)},
                         [&](const void* from, void* to) {
                           return stock(from, sent, sent_places, sent_types, to, taken,
                                        taken_places, taken_types, comm, request...);
                         });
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

auto* venturi_MPI_Allreduce = reduce_for_all<Kind::allreduce, int>;
auto* venturi_MPI_Allreduce_c = reduce_for_all<Kind::allreduce, MPI_Count>;
auto* venturi_MPI_Iallreduce = reduce_for_all<Kind::allreduce, int, MPI_Request*>;
auto* venturi_MPI_Iallreduce_c = reduce_for_all<Kind::allreduce, MPI_Count, MPI_Request*>;
auto* venturi_MPI_Reduce = reduce<int>;
auto* venturi_MPI_Reduce_c = reduce<MPI_Count>;
auto* venturi_MPI_Ireduce = reduce<int, MPI_Request*>;
auto* venturi_MPI_Ireduce_c = reduce<MPI_Count, MPI_Request*>;
auto* venturi_MPI_Reduce_scatter = reduce_scatter<int>;
auto* venturi_MPI_Reduce_scatter_c = reduce_scatter<MPI_Count>;
auto* venturi_MPI_Ireduce_scatter = reduce_scatter<int, MPI_Request*>;
auto* venturi_MPI_Ireduce_scatter_c = reduce_scatter<MPI_Count, MPI_Request*>;
auto* venturi_MPI_Reduce_scatter_block = reduce_for_all<Kind::reducescatter, int>;
auto* venturi_MPI_Reduce_scatter_block_c = reduce_for_all<Kind::reducescatter, MPI_Count>;
auto* venturi_MPI_Ireduce_scatter_block = reduce_for_all<Kind::reducescatter, int, MPI_Request*>;
auto* venturi_MPI_Ireduce_scatter_block_c =
    reduce_for_all<Kind::reducescatter, MPI_Count, MPI_Request*>;
auto* venturi_MPI_Bcast = broadcast<int>;
auto* venturi_MPI_Bcast_c = broadcast<MPI_Count>;
auto* venturi_MPI_Ibcast = broadcast<int, MPI_Request*>;
auto* venturi_MPI_Ibcast_c = broadcast<MPI_Count, MPI_Request*>;
auto* venturi_MPI_Allgather = exchange<Kind::allgather, int>;
auto* venturi_MPI_Allgather_c = exchange<Kind::allgather, MPI_Count>;
auto* venturi_MPI_Iallgather = exchange<Kind::allgather, int, MPI_Request*>;
auto* venturi_MPI_Iallgather_c = exchange<Kind::allgather, MPI_Count, MPI_Request*>;
auto* venturi_MPI_Allgatherv = allgather_parts<int>;
auto* venturi_MPI_Allgatherv_c = allgather_parts<MPI_Count>;
auto* venturi_MPI_Iallgatherv = allgather_parts<int, MPI_Request*>;
auto* venturi_MPI_Iallgatherv_c = allgather_parts<MPI_Count, MPI_Request*>;
auto* venturi_MPI_Alltoall = exchange<Kind::alltoall, int>;
auto* venturi_MPI_Alltoall_c = exchange<Kind::alltoall, MPI_Count>;
auto* venturi_MPI_Ialltoall = exchange<Kind::alltoall, int, MPI_Request*>;
auto* venturi_MPI_Ialltoall_c = exchange<Kind::alltoall, MPI_Count, MPI_Request*>;
auto* venturi_MPI_Alltoallv = alltoall_parts<MPI_Datatype, int>;
auto* venturi_MPI_Alltoallv_c = alltoall_parts<MPI_Datatype, MPI_Count>;
auto* venturi_MPI_Ialltoallv = alltoall_parts<MPI_Datatype, int, MPI_Request*>;
auto* venturi_MPI_Ialltoallv_c = alltoall_parts<MPI_Datatype, MPI_Count, MPI_Request*>;
auto* venturi_MPI_Alltoallw = alltoall_parts<const MPI_Datatype*, int>;
auto* venturi_MPI_Alltoallw_c = alltoall_parts<const MPI_Datatype*, MPI_Count>;
auto* venturi_MPI_Ialltoallw = alltoall_parts<const MPI_Datatype*, int, MPI_Request*>;
auto* venturi_MPI_Ialltoallw_c = alltoall_parts<const MPI_Datatype*, MPI_Count, MPI_Request*>;
auto* venturi_MPI_Gather = exchange_with_root<Kind::gather, int>;
auto* venturi_MPI_Gather_c = exchange_with_root<Kind::gather, MPI_Count>;
auto* venturi_MPI_Igather = exchange_with_root<Kind::gather, int, MPI_Request*>;
auto* venturi_MPI_Igather_c = exchange_with_root<Kind::gather, MPI_Count, MPI_Request*>;
auto* venturi_MPI_Gatherv = gather_parts<int>;
auto* venturi_MPI_Gatherv_c = gather_parts<MPI_Count>;
auto* venturi_MPI_Igatherv = gather_parts<int, MPI_Request*>;
auto* venturi_MPI_Igatherv_c = gather_parts<MPI_Count, MPI_Request*>;
auto* venturi_MPI_Scatter = exchange_with_root<Kind::scatter, int>;
auto* venturi_MPI_Scatter_c = exchange_with_root<Kind::scatter, MPI_Count>;
auto* venturi_MPI_Iscatter = exchange_with_root<Kind::scatter, int, MPI_Request*>;
auto* venturi_MPI_Iscatter_c = exchange_with_root<Kind::scatter, MPI_Count, MPI_Request*>;
auto* venturi_MPI_Scatterv = scatter_parts<int>;
auto* venturi_MPI_Scatterv_c = scatter_parts<MPI_Count>;
auto* venturi_MPI_Iscatterv = scatter_parts<int, MPI_Request*>;
auto* venturi_MPI_Iscatterv_c = scatter_parts<MPI_Count, MPI_Request*>;
auto* venturi_MPI_Comm_free = free_communicator;
auto* venturi_MPI_Comm_disconnect = free_communicator;

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace venturi::dropin
