// Runs one of MPI's collectives, compressed or by MPI.
#pragma once

#include <functional>

#include "dropin/mpi/collective_call.hpp"

namespace venturi::dropin {

using StockCollective = std::function<int(const void* send, void* receive)>;

/// For every blocking collective. Returns MPI's error code. An error of ours goes to the
/// communicator's handler.
int run_collective(const MpiCall& call, const StockCollective& stock);

/// The same without allocating.
template <class Stock>
int run_collective(const MpiCall& call, const Stock& stock) {
  return run_collective(call, StockCollective(std::cref(stock)));
}

/// For a non-blocking collective that MPI has started.
void count_started(const MpiCall& call);

}  // namespace venturi::dropin
