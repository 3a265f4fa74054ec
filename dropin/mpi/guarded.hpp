// Turns what a call of ours throws into what MPI would do.
#pragma once

#include "dropin/common.hpp"
#include "dropin/mpi/choice.hpp"

namespace venturi::dropin {

[[gnu::noinline]] inline int raise_failure(MPI_Comm comm, const Error& error) {
  say_once(LogLevel::warn, error.what());
  PMPI_Comm_call_errhandler(comm, MPI_ERR_OTHER);
  return MPI_ERR_OTHER;
}

/// Returns MPI's code. What an error handler or an operator of the program's throws passes through,
/// as it does in MPI.
template <class Call>
int guarded(MPI_Comm comm, const Call& call) {
  try {
    return call();
  } catch (const HandledError& error) {
    return error.code;
  } catch (const Error& error) {
    return raise_failure(comm, error);
  } catch (const std::bad_alloc&) {
    PMPI_Comm_call_errhandler(comm, MPI_ERR_NO_MEM);
    return MPI_ERR_NO_MEM;
  }
}

}  // namespace venturi::dropin
