#include "pipeline/engine/polled/gpu_worker.hpp"

#include <algorithm>
#include <numeric>

#include "base/waiting.hpp"

namespace venturi {

GpuWorker::GpuWorker(MemorySpace ring_space, size_t chunk_bytes, Timeline& timeline)
    : Worker(timeline),
      ring_space_(ring_space),
      outcomes_(MemorySpace::pinned, max_flights * sizeof(codec::gpu::Outcome)),
      bounce_(MemorySpace::pinned, chunk_bytes),
      flights_(max_flights),
      free_flights_(max_flights) {
  std::iota(free_flights_.begin(), free_flights_.end(), 0);
}

codec::gpu::Outcome* GpuWorker::outcome(size_t flight) const {
  return reinterpret_cast<codec::gpu::Outcome*>(outcomes_.data()) + flight;
}

void GpuWorker::set_clock() {
  // The time between two events is a float, so the origin must be near.
  constexpr u64 lasts_ns = 100'000'000;
  const bool idle = free_flights_.size() == max_flights;
  if (!idle || host_clock_ns() - origin_ns_ < lasts_ns) return;
  VENTURI_CUDA(cudaEventRecord(origin_.get(), encode_.stream.get()));
  VENTURI_CUDA(cudaEventSynchronize(origin_.get()));
  origin_ns_ = host_clock_ns();
}

u64 GpuWorker::host_time_of(const Event& event) const {
  float milliseconds = 0;
  VENTURI_CUDA(cudaEventElapsedTime(&milliseconds, origin_.get(), event.get()));
  return origin_ns_ + static_cast<u64>(milliseconds * 1e6);
}

bool GpuWorker::can_start(const Placement& placement) const {
  if (on_cpu(placement)) return true;
  const bool bounces = placement.operand_on_host || placement.output_on_host;
  return !free_flights_.empty() && !(bounces && bounce_in_use_);
}

Worker::Ticket GpuWorker::start(const codec::Job& job, const Placement& placement) {
  if (on_cpu(placement)) return Worker::start(job, placement);
  const bool timed = timeline().is_recording();
  if (timed) set_clock();
  const size_t index = free_flights_.back();
  free_flights_.pop_back();
  Flight& flight = flights_[index];
  flight.bounced = placement.operand_on_host || placement.output_on_host;
  flight.host_output = {};
  flight.range = trace::Range(stage_name(job));
  bounce_in_use_ = bounce_in_use_ || flight.bounced;

  codec::Work work = job.work;
  std::vector<codec::Operand> operands(job.operands.begin(), job.operands.end());
  for (codec::Operand& operand : operands) {
    if (operand.is_frame() || !placement.operand_on_host) continue;
    std::memcpy(bounce_.data(), operand.data, work.bytes);
    operand.data = bounce_.data();
  }
  if (placement.output_on_host) {
    flight.host_output = {work.output, work.bytes};
    work.output = bounce_.data();
  }

  Queue& queue = std::ranges::any_of(operands, &codec::Operand::is_frame) ? decode_ : encode_;
  *outcome(index) = {};
  flight.span.reset();
  if (timed) {
    flight.span = {.stage = stage_name(job), .bytes = work.bytes};
    VENTURI_CUDA(cudaEventRecord(flight.began.get(), queue.stream.get()));
  }
  queue.launcher.launch({work, operands, job.factors}, outcome(index));
  if (timed) VENTURI_CUDA(cudaEventRecord(flight.ended.get(), queue.stream.get()));
  VENTURI_CUDA(cudaEventRecord(flight.done.get(), queue.stream.get()));
  return {.flight = index};
}

bool GpuWorker::poll(Ticket& ticket) {
  if (ticket.flight == Ticket::finished) return true;
  Flight& flight = flights_[ticket.flight];
  if (!has_passed(flight.done)) return false;
  flight.range = {};
  if (flight.span) {
    timeline().add({flight.span->stage, host_time_of(flight.began), host_time_of(flight.ended),
                    flight.span->bytes});
  }
  codec::throw_if_faulty(outcome(ticket.flight)->fault);
  std::copy_n(bounce_.data(), flight.host_output.size(), flight.host_output.begin());
  if (flight.bounced) bounce_in_use_ = false;
  free_flights_.push_back(ticket.flight);
  ticket = {.frame_bytes = outcome(ticket.flight)->frame_bytes};
  return true;
}

void GpuWorker::fetch(void* to, const u8* from, size_t bytes) {
  VENTURI_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, encode_.stream.get()));
  VENTURI_CUDA(cudaStreamSynchronize(encode_.stream.get()));
}

void GpuWorker::drain() noexcept {
  const Deadline deadline(1);
  for (const Queue* queue : {&encode_, &decode_}) {
    while (cudaStreamQuery(queue->stream.get()) == cudaErrorNotReady && !deadline.expired()) {
      deadline.pause();
    }
  }
}

size_t GpuWorker::staging_bytes() const {
  return outcomes_.size() + bounce_.size() + encode_.launcher.device_bytes() +
         decode_.launcher.device_bytes();
}

}  // namespace venturi
