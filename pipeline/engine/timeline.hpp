// When each chunk was in each stage of the pipeline, for as long as a caller asks.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <utility>
#include <vector>

#include "base/portable.hpp"

namespace venturi {

inline u64 host_clock_ns() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return static_cast<u64>(std::chrono::nanoseconds(now).count());
}

/// Its times are those of host_clock_ns(), also where a GPU took them.
struct Span {
  const char* stage = nullptr;
  u64 begin_ns = 0;
  u64 end_ns = 0;
  u64 bytes = 0;  ///< Raw bytes, or in a transfer those of the frame.
};

inline constexpr const char* transfer_stage = "transfer";

/// Several threads can use it at once.
class Timeline {
 public:
  /// So that a caller who never stops it does not run out of memory.
  static constexpr size_t most_spans = size_t{1} << 20;

  [[nodiscard]] bool is_recording() const { return recording_.load(std::memory_order_relaxed); }

  void start() {
    const std::lock_guard lock(mutex_);
    spans_.clear();
    recording_ = true;
  }

  void add(const Span& span) {
    if (!is_recording()) return;
    const std::lock_guard lock(mutex_);
    if (recording_ && spans_.size() < most_spans) spans_.push_back(span);
  }

  std::vector<Span> stop() {
    const std::lock_guard lock(mutex_);
    recording_ = false;
    return std::exchange(spans_, {});
  }

 private:
  std::atomic<bool> recording_ = false;
  std::mutex mutex_;
  std::vector<Span> spans_;
};

/// Times the frames of one ring on their link. They cross in order, so each is taken to start when
/// it is sent or when the one before has arrived, whichever is later.
class TransferTimer {
 public:
  void on_send(u64 bytes) { sent_.push_back({transfer_stage, host_clock_ns(), 0, bytes}); }

  void on_arrival(Timeline& timeline) {
    Span span = sent_.front();
    sent_.erase(sent_.begin());
    span.begin_ns = std::max(span.begin_ns, last_arrival_ns_);
    span.end_ns = last_arrival_ns_ = host_clock_ns();
    timeline.add(span);
  }

 private:
  std::vector<Span> sent_;  ///< A few, as a ring has few slots.
  u64 last_arrival_ns_ = 0;
};

}  // namespace venturi
