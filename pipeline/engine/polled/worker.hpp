// Runs the host executor's steps, on the CPU or on the GPU.
#pragma once

#include <memory>
#include <optional>

#include "base/memory.hpp"
#include "codec/job.hpp"
#include "pipeline/engine/timeline.hpp"

namespace venturi {

/// Which of a job's buffers are in host memory, and whether any is on the device.
struct Placement {
  bool operand_on_host = false;
  bool output_on_host = false;
  bool any_on_device = false;
};

class Worker {
 public:
  struct Ticket {
    static constexpr size_t finished = ~size_t{0};

    size_t flight = finished;
    size_t frame_bytes = 0;  ///< Valid once poll() has returned true.
  };

  explicit Worker(Timeline& timeline) : timeline_(timeline) {}
  virtual ~Worker() = default;

  [[nodiscard]] virtual bool can_start(const Placement& /*placement*/) const { return true; }

  /// This base runs the job at once, on the CPU.
  virtual Ticket start(const codec::Job& job, const Placement& placement);

  /// Whether the job is done. Throws if it met a corrupt frame.
  virtual bool poll(Ticket& /*ticket*/) { return true; }

  /// Copies a few bytes from memory that jobs can address, and waits for that.
  virtual void fetch(void* to, const u8* from, size_t bytes) { std::memcpy(to, from, bytes); }

  /// Waits, for a bounded time, until no job touches the caller's buffers any more.
  virtual void drain() noexcept {}

  [[nodiscard]] virtual size_t staging_bytes() const { return 0; }

 protected:
  [[nodiscard]] Timeline& timeline() const { return timeline_; }

 private:
  Timeline& timeline_;
};

/// A worker for rings in `space`. Unless that is plain host memory, it uses the current device.
std::unique_ptr<Worker> make_worker(MemorySpace space, size_t chunk_bytes, Timeline& timeline);

}  // namespace venturi
