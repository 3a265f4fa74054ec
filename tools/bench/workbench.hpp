// The memory and the stream that a benchmark works on: the CPU's, or one GPU's.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/memory.hpp"
#include "codec/job.hpp"

namespace venturi::bench {

/// This base is the CPU.
class Workbench {
 public:
  virtual ~Workbench() = default;

  [[nodiscard]] virtual MemorySpace space() const { return MemorySpace::host; }
  [[nodiscard]] virtual std::string name() const { return "the CPU"; }
  [[nodiscard]] virtual CUstream_st* stream() const { return nullptr; }
  [[nodiscard]] virtual size_t free_device_bytes() const { return 0; }

  /// Waits for the stream.
  virtual void finish() {}

  /// How long the work that `enqueue` starts takes.
  virtual double seconds_of(const std::function<void()>& enqueue);

  virtual void copy(u8* to, const u8* from, size_t bytes) { std::memcpy(to, from, bytes); }
  virtual void run(const codec::Job& job);

  /// Waits for the last job, and returns the size of its frame.
  virtual size_t last_frame_bytes() { return frame_bytes_; }

 private:
  size_t frame_bytes_ = 0;
};

/// Ranks of one host take its GPUs in turn. Throws if the device is asked for and there is none.
std::unique_ptr<Workbench> make_workbench(std::optional<MemorySpace> memory, int rank_in_host);

}  // namespace venturi::bench
