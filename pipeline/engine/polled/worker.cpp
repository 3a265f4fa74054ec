#include "pipeline/engine/polled/worker.hpp"

#include "base/trace.hpp"
#include "codec/cpu/codec.hpp"
#if VENTURI_WITH_CUDA
#include "pipeline/engine/polled/gpu_worker.hpp"
#endif

namespace venturi::engine {

Step* Worker::acquire(const FlatStage& /*stage*/) {
  if (free_.empty()) return &steps_.emplace_back();
  Step* step = free_.back();
  free_.pop_back();
  return step;
}

codec::Job Worker::job_of(const Step& step) {
  codec::Job job{step.work, std::span(step.operands).first(step.operand_count),
                 std::span(step.factors).first(step.operand_count)};
  if (step.frame_count > 0) job.work.frame = step.frames[0];
  job.counts_deltas = step.frame_count + step.forward_count > 0 && step.work.has_deltas();
  return job;
}

void Worker::submit(Step& step) {
  if (step.work.bytes == 0) return;
  const codec::Job job = job_of(step);
  const trace::Range range(stage_name(job));
  const u64 begin_ns = now_ns();
  try {
    const size_t frame_bytes = step.only_forwards() ? 0 : codec::cpu::run(job);
    if (step.frame_count > 0) step.frame_bytes = frame_bytes;
    if (job.counts_deltas) {
      step.delta_bytes = delta_bytes_in(
          step.frame_count > 0 ? codec::Operand{job.work.frame} : job.operands.front(),
          job.work.bytes);
    }
  } catch (const codec::FrameError& error) {
    step.fault = error.fault();
  }
  copy_frames(step, std::memcpy);
  timeline_.add({stage_name(job), begin_ns, now_ns(), job.work.bytes});
}

std::unique_ptr<Worker> make_worker([[maybe_unused]] MemorySpace space,
                                    [[maybe_unused]] const Geometry& geometry, Timeline& timeline) {
#if VENTURI_WITH_CUDA
  if (space != MemorySpace::host) return std::make_unique<GpuWorker>(space, geometry, timeline);
#endif
  return std::make_unique<Worker>(timeline);
}

}  // namespace venturi::engine
