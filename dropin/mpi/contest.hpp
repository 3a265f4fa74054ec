// What a trial asks of the program's MPI.
#pragma once

#include <mpi.h>

#include "comm/routing/trial/trial.hpp"

namespace venturi::dropin {

Contest contest_with_mpi(MPI_Comm comm);

/// Such as "Open MPI v4.1.4".
std::string mpi_release();

}  // namespace venturi::dropin
