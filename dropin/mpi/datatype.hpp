// What MPI tells of a datatype.
#pragma once

#include <mpi.h>

#include <optional>

namespace venturi::dropin {

bool is_predefined(MPI_Datatype type);

/// The predefined type of which `type` is a plain array, if it is one.
std::optional<MPI_Datatype> array_element_of(MPI_Datatype type);

}  // namespace venturi::dropin
