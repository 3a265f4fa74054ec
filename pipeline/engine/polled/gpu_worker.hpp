// Runs steps on an encode stream and a decode stream. The CPU takes those that touch no device
// memory.
#pragma once

#include <vector>

#include "base/cuda.hpp"
#include "base/trace.hpp"
#include "codec/gpu/codec.hpp"
#include "pipeline/engine/polled/worker.hpp"

namespace venturi::engine {

class GpuWorker final : public Worker {
 public:
  GpuWorker(MemorySpace ring_space, const Geometry& geometry, Timeline& timeline);

  void begin(const Program& program, std::span<const Operation> operations) override;
  Step* acquire(const FlatStage& stage) override;
  void submit(Step& step) override;
  bool is_done(Step& step) override;
  void fetch(void* to, const u8* from, size_t bytes) override;
  void drain() noexcept override;

 private:
  static constexpr size_t max_flights = 64;

  /// Which of a step's buffers are in host memory, and whether any is on the device.
  struct Placement {
    bool operand_on_host = false;
    bool output_on_host = false;
    bool any_on_device = false;
  };

  struct Queue {
    Stream stream = make_stream();
    codec::gpu::Launcher launcher{stream.get()};
  };

  struct Flight {
    const Step* step = nullptr;
    cudaStream_t stream = nullptr;
    bool is_copying = false;  ///< Its job is done, and its frame is being copied to further slots.
    Event done = make_event();
    Event began = make_event(cudaEventDefault);  ///< This and `ended` only for a timeline.
    Event ended = make_event(cudaEventDefault);
    std::optional<Span> span;
    trace::Range range;
    bool bounced = false;
    std::span<u8> host_output;  ///< Filled from the bounce buffer when the job is done.
  };

  [[nodiscard]] Placement placement_of(const FlatStage& stage) const;
  [[nodiscard]] bool is_for_cpu() const {
    return ring_space_ == MemorySpace::pinned && !next_.any_on_device;
  }
  void end_job(Step& step, size_t index);
  [[nodiscard]] codec::gpu::Outcome* outcome(size_t flight) const;
  /// Notes the host's time at an event, unless that was done just now.
  void set_clock();
  [[nodiscard]] u64 host_time_of(const Event& event) const;

  MemorySpace ring_space_;
  const FlatPort* ports_ = nullptr;
  std::span<const Operation> operations_;
  Placement next_;  ///< Of the step between acquire() and submit().
  Queue encode_;
  Queue decode_;
  Block outcomes_;
  /// Kernels cannot address pageable memory, so host buffers pass through here, a chunk at a time.
  Block bounce_;
  bool bounce_in_use_ = false;
  std::vector<Flight> flights_;
  std::vector<size_t> free_flights_;
  Event origin_ = make_event(cudaEventDefault);
  u64 origin_ns_ = 0;
};

}  // namespace venturi::engine
