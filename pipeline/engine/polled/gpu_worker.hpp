// Runs steps on an encode stream and a decode stream. The CPU takes those that touch no device
// memory.
#pragma once

#include <vector>

#include "base/cuda.hpp"
#include "base/trace.hpp"
#include "codec/gpu/codec.hpp"
#include "pipeline/engine/polled/worker.hpp"

namespace venturi {

class GpuWorker final : public Worker {
 public:
  GpuWorker(MemorySpace ring_space, size_t chunk_bytes, Timeline& timeline);

  [[nodiscard]] bool can_start(const Placement& placement) const override;
  Ticket start(const codec::Job& job, const Placement& placement) override;
  bool poll(Ticket& ticket) override;
  void fetch(void* to, const u8* from, size_t bytes) override;
  void drain() noexcept override;
  [[nodiscard]] size_t staging_bytes() const override;

 private:
  static constexpr size_t max_flights = 64;

  struct Queue {
    Stream stream = make_stream();
    codec::gpu::Launcher launcher{stream.get()};
  };

  struct Flight {
    Event done = make_event();
    Event began = make_event(cudaEventDefault);  ///< This and `ended` only for a timeline.
    Event ended = make_event(cudaEventDefault);
    std::optional<Span> span;
    trace::Range range;
    bool bounced = false;
    std::span<u8> host_output;  ///< Filled from the bounce buffer when the job is done.
  };

  [[nodiscard]] bool on_cpu(const Placement& placement) const {
    return ring_space_ == MemorySpace::pinned && !placement.any_on_device;
  }
  [[nodiscard]] codec::gpu::Outcome* outcome(size_t flight) const;
  /// Notes the host's time at an event, unless that was done just now.
  void set_clock();
  [[nodiscard]] u64 host_time_of(const Event& event) const;

  MemorySpace ring_space_;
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

}  // namespace venturi
