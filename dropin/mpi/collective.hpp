// Runs one of MPI's collectives, compressed or by MPI.
#pragma once

#include <functional>

#include "dropin/mpi/buffers.hpp"
#include "pipeline/plan/operation.hpp"

namespace venturi::dropin {

struct MpiCall {
  OperationKind kind;
  MPI_Comm comm;
  MpiBuffer send;  ///< Their `blocks` are still to be set. A broadcast has only `receive`.
  MpiBuffer receive;
  MPI_Op op = MPI_OP_NULL;
  int root = 0;
};

using StockCollective = std::function<int(const void* send, void* receive)>;

/// Returns MPI's error code. An error of ours goes to the communicator's handler.
int run_collective(const MpiCall& call, const StockCollective& stock);

/// The same without allocating.
template <class Stock>
int run_collective(const MpiCall& call, const Stock& stock) {
  return run_collective(call, StockCollective(std::cref(stock)));
}

}  // namespace venturi::dropin
