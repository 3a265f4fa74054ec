// Without CUDA no communicator has a GPU, so nothing calls these.
#include "pipeline/engine/resident/executor.hpp"

namespace venturi::engine {

void load_kernels() {}

void store_by_kernel(u64* /*word*/, u64 /*value*/) { throw_no_cuda(); }

u64 load_from_device(const u64* /*word*/) { throw_no_cuda(); }

std::unique_ptr<ResidentExecutor> make_resident_executor(Connections& /*connections*/,
                                                         SmLimits /*limits*/) {
  throw_no_cuda();
}

}  // namespace venturi::engine
