// Calls any of MPI's collectives, in any of its forms, with one set of arguments.
#pragma once

#include <mpi.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace venturi::test::collectives {

enum class Function : std::uint8_t {
  allreduce,
  reduce,
  reduce_scatter,
  reduce_scatter_block,
  bcast,
  allgather,
  allgatherv,
  alltoall,
  alltoallv,
  alltoallw,
  gather,
  gatherv,
  scatter,
  scatterv,
};

inline constexpr std::array function_names = {
    "Allreduce", "Reduce",    "Reduce_scatter", "Reduce_scatter_block",
    "Bcast",     "Allgather", "Allgatherv",     "Alltoall",
    "Alltoallv", "Alltoallw", "Gather",         "Gatherv",
    "Scatter",   "Scatterv"};

inline const char* name_of(Function function) {
  return function_names.at(static_cast<std::size_t>(function));
}

/// Large counts are taken where the process has them, as a program does that looks for them.
enum class Form : std::uint8_t { plain, large_counts, non_blocking };

/// A function takes either `count`, or the arrays, which are null if empty.
struct Side {
  void* start = nullptr;
  MPI_Count count = 0;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  std::vector<int> counts;
  std::vector<int> places;
};

/// A reduction has its count or counts and its type in `out`, and a broadcast has only that.
struct Arguments {
  Side in;
  Side out;
  MPI_Op op = MPI_SUM;
  int root = 0;
  MPI_Comm comm = MPI_COMM_NULL;
};

/// Returns MPI's code once the call is complete.
int call(Function function, Form form, const Arguments& arguments);

}  // namespace venturi::test::collectives
