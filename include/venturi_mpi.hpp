// Creates a venturi::Communicator in an MPI program.
#ifndef VENTURI_MPI_HPP_
#define VENTURI_MPI_HPP_

#include "venturi.hpp"
#include "venturi_mpi.h"

namespace venturi {
inline namespace v0 {

/// Collective over `ranks`. End the result before MPI_Finalize.
inline Communicator from_mpi(MPI_Comm ranks, const venturiConfig_t& config = default_config()) {
  venturiComm_t handle = nullptr;
  check(venturiCommInitMpi(&handle, ranks, &config));
  return Communicator(handle);
}

}  // namespace v0
}  // namespace venturi

#endif  // VENTURI_MPI_HPP_
