#include <venturi_mpi.h>

#include "base/shared_library.hpp"
#include "comm/api/handles.hpp"

using namespace venturi;

venturiResult_t venturiCommInitMpi(venturiComm_t* comm, MPI_Comm mpiComm,
                                   const venturiConfig_t* config) {
  return guarded(__func__, nullptr, [&] {
    required(comm, "comm") = nullptr;
    const auto make_origin = [&](double timeout_seconds) {
      Origin origin;
      SharedLibrary::beside_this_one("libventuri_link_mpi.so")
          .find<void(MPI_Comm, double, Origin&)>("venturi_module_origin")(mpiComm, timeout_seconds,
                                                                          origin);
      return origin;
    };
    *comm =
        register_communicator(std::make_shared<Communicator>(make_origin, options_reader(config)));
  });
}
