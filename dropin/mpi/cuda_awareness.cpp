#include "dropin/mpi/cuda_awareness.hpp"

#include <dlfcn.h>
#include <mpi.h>

#include <algorithm>
#include <vector>

#include "base/options.hpp"

namespace venturi::dropin {
namespace {

template <class Function>
void look_up(Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

/// MVAPICH says how it was built, but uses CUDA only when a variable asks for it.
bool is_mvapich_without_cuda() {
  std::vector<char> version(64 * kib);  // Relatives differ in the most that they write.
  int length = 0;
  PMPI_Get_library_version(version.data(), &length);
  return std::string_view(version.data()).starts_with("MVAPICH") &&
         std::ranges::all_of(std::array{"MV2_USE_CUDA", "MVP_USE_CUDA", "MVP_ENABLE_GPU"},
                             [](const char* name) {
                               const std::string value = variable(name);
                               return value.empty() || value == "0";
                             });
}

}  // namespace

bool takes_device_memory(const CudaQueries& queries) {
  // MPICH 3.4 has both, and its second one fails an assertion.
  if (queries.gpu_support != nullptr) {
    constexpr int cuda = 0;
    int supported = 0;
    return queries.gpu_support(cuda, &supported) != MPI_SUCCESS || supported != 0;
  }
  if (queries.cuda_support == nullptr) return true;
  return queries.cuda_support() != 0 && !queries.is_switched_off;
}

[[gnu::noinline]] bool mpi_is_cuda_aware() {
  static const bool aware = [] {
    CudaQueries queries{.is_switched_off = is_mvapich_without_cuda()};
    look_up(queries.gpu_support, "MPIX_GPU_query_support");
    look_up(queries.cuda_support, "MPIX_Query_cuda_support");
    return takes_device_memory(queries);
  }();
  return aware;
}

}  // namespace venturi::dropin
