#include <venturi_mpi.h>

#include "comm/api/handles.hpp"
#include "comm/bootstrap/mpi_origin.hpp"

using namespace venturi;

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
