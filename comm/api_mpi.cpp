#include <venturi_mpi.h>

#include "comm/handles.hpp"
#include "pipeline/links/mpi.hpp"

using namespace venturi;

venturiResult_t venturiCommInitMpi(venturiComm_t* comm, MPI_Comm mpiComm,
                                   const venturiConfig_t* config) {
  return guarded(__func__, nullptr, [&] {
    required(comm, "comm") = nullptr;
    const auto make_origin = [&](double timeout_seconds) {
      const auto duplicate = std::make_shared<MpiCommunicator>(mpiComm, timeout_seconds);
      return Origin{duplicate, [duplicate] { return make_mpi_link(duplicate); }, std::nullopt};
    };
    *comm =
        register_communicator(std::make_shared<Communicator>(make_origin, options_reader(config)));
  });
}
