#include "pipeline/engine/polled/worker.hpp"

#include "base/trace.hpp"
#include "codec/cpu/codec.hpp"
#if VENTURI_WITH_CUDA
#include "pipeline/engine/polled/gpu_worker.hpp"
#endif

namespace venturi {

Worker::Ticket Worker::start(const codec::Job& job, const Placement& /*placement*/) {
  const trace::Range range(stage_name(job));
  const u64 begin_ns = host_clock_ns();
  const size_t frame_bytes = codec::cpu::run(job);
  timeline_.add({stage_name(job), begin_ns, host_clock_ns(), job.work.bytes});
  return {.frame_bytes = frame_bytes};
}

std::unique_ptr<Worker> make_worker([[maybe_unused]] MemorySpace space,
                                    [[maybe_unused]] size_t chunk_bytes, Timeline& timeline) {
#if VENTURI_WITH_CUDA
  if (space != MemorySpace::host) return std::make_unique<GpuWorker>(space, chunk_bytes, timeline);
#endif
  return std::make_unique<Worker>(timeline);
}

}  // namespace venturi
