#include "dropin/mpi/datatype.hpp"

// Only these take a type that was made with large counts, and MPICH's older relatives lack them.
#if MPI_VERSION >= 4
#pragma weak PMPI_Type_get_envelope_c
#pragma weak PMPI_Type_get_contents_c
#endif

namespace venturi::dropin {
namespace {

int combiner_of(MPI_Datatype type) {
  int combiner = 0;
#if MPI_VERSION >= 4
  if (MPI_Count unused = 0; PMPI_Type_get_envelope_c != nullptr) {
    PMPI_Type_get_envelope_c(type, &unused, &unused, &unused, &unused, &combiner);
    return combiner;
  }
#endif
  int unused = 0;
  PMPI_Type_get_envelope(type, &unused, &unused, &unused, &combiner);
  return combiner;
}

/// Of a type that was made from one other, and at most a count.
MPI_Datatype source_of(MPI_Datatype type) {
  int count = 0;
  MPI_Aint address = 0;
  MPI_Datatype source = MPI_DATATYPE_NULL;
#if MPI_VERSION >= 4
  if (MPI_Count large = 0; PMPI_Type_get_contents_c != nullptr) {
    PMPI_Type_get_contents_c(type, 1, 1, 1, 1, &count, &address, &large, &source);
    return source;
  }
#endif
  PMPI_Type_get_contents(type, 1, 1, 1, &count, &address, &source);
  return source;
}

}  // namespace

bool is_predefined(MPI_Datatype type) {
  const int combiner = combiner_of(type);
  return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
         combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER;
}

std::optional<MPI_Datatype> array_element_of(MPI_Datatype type) {
  if (is_predefined(type)) return type;
  const int combiner = combiner_of(type);
  if (combiner != MPI_COMBINER_CONTIGUOUS && combiner != MPI_COMBINER_DUP) return std::nullopt;
  MPI_Datatype source = source_of(type);
  const std::optional<MPI_Datatype> element = array_element_of(source);
  if (element != source) PMPI_Type_free(&source);
  return element;
}

}  // namespace venturi::dropin
