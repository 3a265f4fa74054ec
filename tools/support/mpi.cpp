#include "tools/support/mpi.hpp"

#include "base/shared_library.hpp"
#include "tools/support/installation.hpp"

namespace venturi::support {

const Mpi& mpi() {
  if (VENTURI_WITH_MPI == 0)
    throw Error(Status::invalid_usage, "this build of Venturi has no MPI support");
  static const Mpi* const loaded =
      SharedLibrary((library_folder() / "libventuri_tools_mpi.so").c_str())
          .find<const Mpi*()>("venturi_module_mpi")();
  return *loaded;
}

}  // namespace venturi::support
