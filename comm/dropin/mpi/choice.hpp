// Whether a large MPI call is compressed. Ranks can differ in their types and in where their
// buffers are, so they vote.
#pragma once

#include <mpi.h>

#include <optional>

#include "base/element_type.hpp"
#include "comm/dropin/tally.hpp"

namespace venturi::dropin {

/// One rank's view. Merged, each field is the greatest of all ranks'.
struct Vote {
  u64 refuses = 0;
  u64 on_device = 0;
  u64 needs_creation = 0;  ///< It has no communicator of ours that reaches its buffers.
  u64 insists = 0;         ///< VENTURI_LINK=mpi
  u64 outruns_cpu = 0;     ///< Its network is too fast for the CPU codec.
  u64 lacks_cuda_awareness = 0;
  u64 type = 0;
  u64 inverted_type = 0;  ///< With the one before, it shows whether all ranks have the same.
  u64 host = 0;
  u64 inverted_host = 0;

  void set_type(ElementType element) { inverted_type = ~(type = static_cast<u64>(element)); }
  void set_host(u64 id) { inverted_host = ~(host = id); }

  /// Collective.
  [[nodiscard]] Vote merged(MPI_Comm comm) const;

  /// Of a merged vote.
  [[nodiscard]] Outcome outcome() const;
};

/// Null for a derived type. Unless the call `reduces`, bytes serve for those that we do not know.
std::optional<ElementType> element_type_of(MPI_Datatype type, bool reduces);

std::optional<ReduceOp> reduce_op_of(MPI_Op op);

}  // namespace venturi::dropin
