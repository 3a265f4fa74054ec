// Without CUDA no communicator has a GPU, so nothing calls these.
#include "pipeline/engine/resident/executor.hpp"

namespace venturi::engine {

void load_kernels() {}

void store_by_kernel(u64* /*word*/, u64 /*value*/) { throw_no_cuda(); }

u64 load_from_device(const u64* /*word*/) { throw_no_cuda(); }

void store_in_device(u8* /*to*/, std::span<const u8> /*bytes*/) { throw_no_cuda(); }

void give_pages_back_on_device(const History* /*history*/) { throw_no_cuda(); }

u64 current_context() { throw_no_cuda(); }

std::unique_ptr<ResidentExecutor> make_resident_executor(Connections& /*connections*/,
                                                         SmLimits /*limits*/) {
  throw_no_cuda();
}

}  // namespace venturi::engine
