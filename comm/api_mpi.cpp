#include <venturi_mpi.h>

#include "comm/handles.hpp"
#include "pipeline/links/mpi.hpp"

using namespace venturi;

namespace {

Origin origin_of(const std::shared_ptr<MpiCommunicator>& own) {
  return {.bootstrap = own,
          .make_mpi_link = [own] { return make_mpi_link(own); },
          .split_mpi =
              [own](int color, int key) {
                const std::shared_ptr<MpiCommunicator> part = own->split(color, key);
                return part ? std::optional(origin_of(part)) : std::nullopt;
              }};
}

}  // namespace

venturiResult_t venturiCommInitMpi(venturiComm_t* comm, MPI_Comm mpiComm,
                                   const venturiConfig_t* config) {
  return guarded(__func__, nullptr, [&] {
    required(comm, "comm") = nullptr;
    const auto make_origin = [&](double timeout_seconds) {
      return origin_of(std::make_shared<MpiCommunicator>(mpiComm, timeout_seconds));
    };
    *comm =
        register_communicator(std::make_shared<Communicator>(make_origin, options_reader(config)));
  });
}
