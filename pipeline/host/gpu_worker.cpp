#include "pipeline/host/gpu_worker.hpp"

#include <algorithm>
#include <numeric>

#include "base/waiting.hpp"

namespace venturi {

GpuWorker::GpuWorker(MemorySpace ring_space, size_t chunk_bytes)
    : ring_space_(ring_space),
      outcomes_(MemorySpace::pinned, max_flights * sizeof(codec::gpu::Outcome)),
      bounce_(MemorySpace::pinned, chunk_bytes),
      flights_(max_flights),
      free_flights_(max_flights) {
  std::iota(free_flights_.begin(), free_flights_.end(), 0);
}

codec::gpu::Outcome* GpuWorker::outcome(size_t flight) const {
  return reinterpret_cast<codec::gpu::Outcome*>(outcomes_.data()) + flight;
}

bool GpuWorker::can_start(const Placement& placement) const {
  if (on_cpu(placement)) return true;
  const bool bounces = placement.operand_on_host || placement.output_on_host;
  return !free_flights_.empty() && !(bounces && bounce_in_use_);
}

Worker::Ticket GpuWorker::start(const codec::Job& job, const Placement& placement) {
  if (on_cpu(placement)) return Worker::start(job, placement);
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
  queue.launcher.launch({work, operands, job.factors}, outcome(index));
  VENTURI_CUDA(cudaEventRecord(flight.done.get(), queue.stream.get()));
  return {.flight = index};
}

bool GpuWorker::poll(Ticket& ticket) {
  if (ticket.flight == Ticket::finished) return true;
  Flight& flight = flights_[ticket.flight];
  if (!has_passed(flight.done)) return false;
  flight.range = {};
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
