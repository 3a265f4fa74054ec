// The part of the mpi link that calls no MPI.
#include "pipeline/transport/message/link.hpp"

namespace venturi {

std::unique_ptr<Transport> connect_mpi(const TransportContext& context) {
  const TransportSettings& settings = context.settings;
  return connect_by_messages(
      context, settings.make_mpi_link(),
      settings.device == no_device ? MemorySpace::host : MemorySpace::pinned);
}

}  // namespace venturi
