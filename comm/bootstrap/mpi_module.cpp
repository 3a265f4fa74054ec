// libventuri_link_mpi: all that the library calls of MPI. venturiCommInitMpi loads it.
#include "comm/setup.hpp"
#include "pipeline/transport/mpi/mpi.hpp"

namespace venturi {
namespace {

Origin origin_of(const std::shared_ptr<MpiCommunicator>& own) {
  return {.bootstrap = own,
          .make_mpi_link = [own] { return make_mpi_link(own->peers()); },
          .split_mpi =
              [own](int color, int key) {
                const std::shared_ptr<MpiCommunicator> part = own->split(color, key);
                return part ? std::optional(origin_of(part)) : std::nullopt;
              }};
}

}  // namespace

extern "C" void venturi_module_origin(MPI_Comm ranks, double timeout_seconds, Origin& origin) {
  origin = origin_of(std::make_shared<MpiCommunicator>(ranks, timeout_seconds));
}

}  // namespace venturi
