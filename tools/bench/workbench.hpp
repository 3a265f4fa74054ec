// The memory and the stream that a benchmark works on: the CPU's, or one GPU's.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/memory.hpp"
#include "codec/job.hpp"

namespace venturi::bench {

/// Copies that run in order, beside those of other copiers. This base copies at once, on the CPU.
class Copier {
 public:
  virtual ~Copier() = default;

  /// `ticket` names the copy until it is done.
  virtual void start(size_t /*ticket*/, u8* to, const u8* from, size_t bytes) {
    std::memcpy(to, from, bytes);
  }
  virtual bool is_done(size_t /*ticket*/) { return true; }
};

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

  /// Puts other work on the stream, which takes `seconds`. The CPU has no stream.
  virtual void keep_busy(double /*seconds*/) {}

  virtual std::unique_ptr<Copier> make_copier(size_t /*tickets*/) {
    return std::make_unique<Copier>();
  }

  /// How long the work that `enqueue` starts takes.
  virtual double seconds_of(const std::function<void()>& enqueue);

  virtual void copy(u8* to, const u8* from, size_t bytes) { std::memcpy(to, from, bytes); }
  virtual void run(const codec::Job& job);

  /// Waits for the last job, and returns the size of its frame.
  virtual size_t last_frame_bytes() { return frame_bytes_; }

 private:
  size_t frame_bytes_ = 0;
};

/// Ranks of one host take its GPUs in turn, if it has any.
void take_own_gpu(int rank_in_host);

/// Throws if the device is asked for and there is none.
std::unique_ptr<Workbench> make_workbench(std::optional<MemorySpace> memory, int rank_in_host);

}  // namespace venturi::bench
