#include "pipeline/engine/polled/gpu_worker.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/waiting.hpp"

namespace venturi::engine {

GpuWorker::GpuWorker(MemorySpace ring_space, const Geometry& geometry, Timeline& timeline)
    : Worker(timeline),
      ring_space_(ring_space),
      outcomes_(MemorySpace::pinned, max_flights * sizeof(codec::gpu::Outcome)),
      bounce_(MemorySpace::pinned, geometry.chunk_bytes),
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

void GpuWorker::begin(const Program& program, std::span<const Operation> operations) {
  ports_ = program.ports();
  operations_ = operations;
}

GpuWorker::Placement GpuWorker::placement_of(const FlatStage& stage) const {
  const Operation& operation = operations_[stage.operation];
  const bool input_on_device = operation.input.location.device != no_device;
  const bool output_on_device = operation.output.location.device != no_device;
  const bool base_on_device = operation.base.location.device != no_device;
  const std::span sources(ports_ + stage.first_port, stage.sources);
  const bool reads = std::ranges::any_of(sources, &FlatPort::buffer);
  const bool writes = std::ranges::any_of(std::span(sources.end(), stage.sinks), &FlatPort::buffer);
  // A step from rings to rings runs where the operation's input is.
  return {.operand_on_host = reads && !input_on_device,
          .output_on_host = writes && !output_on_device,
          .any_on_device = ((reads || !writes) && input_on_device) ||
                           (writes && output_on_device) || base_on_device};
}

Step* GpuWorker::acquire(const FlatStage& stage) {
  next_ = placement_of(stage);
  const bool bounces = next_.operand_on_host || next_.output_on_host;
  const bool is_full = free_flights_.empty() || (bounces && bounce_in_use_);
  return is_full && !is_for_cpu() ? nullptr : Worker::acquire(stage);
}

void GpuWorker::submit(Step& step) {
  if (step.work.bytes == 0 || is_for_cpu()) return Worker::submit(step);
  const codec::Job job = job_of(step);
  const bool timed = timeline().is_recording();
  if (timed) set_clock();
  const size_t index = free_flights_.back();
  free_flights_.pop_back();
  Flight& flight = flights_[index];
  flight.bounced = next_.operand_on_host || next_.output_on_host;
  flight.host_output = {};
  flight.range = trace::Range(stage_name(job));
  bounce_in_use_ = bounce_in_use_ || flight.bounced;

  codec::Work work = job.work;
  std::vector<codec::Operand> operands(job.operands.begin(), job.operands.end());
  for (codec::Operand& operand : operands) {
    if (operand.is_frame() || !next_.operand_on_host) continue;
    std::memcpy(bounce_.data(), operand.data, work.bytes);
    operand.data = bounce_.data();
  }
  if (next_.output_on_host) {
    flight.host_output = {work.output, work.bytes};
    work.output = bounce_.data();
  }

  Queue& queue = std::ranges::any_of(operands, &codec::Operand::is_frame) ? decode_ : encode_;
  *outcome(index) = {};
  flight.step = &step;
  flight.stream = queue.stream.get();
  flight.span.reset();
  if (timed) {
    flight.span = {.stage = stage_name(job), .bytes = work.bytes};
    VENTURI_CUDA(cudaEventRecord(flight.began.get(), queue.stream.get()));
  }
  if (!step.only_forwards()) {
    queue.launcher.launch({work, operands, job.factors, job.counts_deltas}, outcome(index));
  } else if (job.counts_deltas) {
    queue.launcher.count_deltas(operands.front(), work.bytes, outcome(index));
  }
  if (timed) VENTURI_CUDA(cudaEventRecord(flight.ended.get(), queue.stream.get()));
  VENTURI_CUDA(cudaEventRecord(flight.done.get(), queue.stream.get()));
}

void GpuWorker::end_job(Step& step, size_t index) {
  Flight& flight = flights_[index];
  flight.range = {};
  if (flight.span) {
    timeline().add({flight.span->stage, host_time_of(flight.began), host_time_of(flight.ended),
                    flight.span->bytes});
  }
  step.fault = outcome(index)->fault;
  step.delta_bytes = outcome(index)->delta_bytes;
  if (step.frame_count > 0) step.frame_bytes = outcome(index)->frame_bytes;
  if (step.fault == codec::Fault::none)
    std::copy_n(bounce_.data(), flight.host_output.size(), flight.host_output.begin());
  if (flight.bounced) bounce_in_use_ = false;
}

bool GpuWorker::is_done(Step& step) {
  const auto flight = std::ranges::find(flights_, &step, &Flight::step);
  if (flight == flights_.end()) return true;
  if (!has_passed(flight->done)) return false;
  const auto index = static_cast<size_t>(flight - flights_.begin());
  if (!std::exchange(flight->is_copying, false)) {
    end_job(step, index);
    const auto enqueue_copy = [&](u8* to, const u8* from, size_t bytes) {
      VENTURI_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, flight->stream));
    };
    if (ring_space_ == MemorySpace::pinned) {
      copy_frames(step, std::memcpy);
    } else if (copy_frames(step, enqueue_copy)) {
      VENTURI_CUDA(cudaEventRecord(flight->done.get(), flight->stream));
      flight->is_copying = true;
      return false;
    }
  }
  flight->step = nullptr;
  free_flights_.push_back(index);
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

}  // namespace venturi::engine
