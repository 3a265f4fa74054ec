// The frames that one stripe of a ring has taken from its peer before their slots are free.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>

#include "base/waiting.hpp"
#include "pipeline/transport/ucx/worker.hpp"

namespace venturi {

/// How long a ring must have been full. The threads poll for longer than this before they sleep.
inline constexpr double backlog_delay_seconds = 0.001;

/// It counts its bytes in the ring's `backlog_bytes`, with those of the other stripes.
class Backlog {
 public:
  Backlog(const UcxWorker& worker, ucp_tag_t tag, engine::RingCounters& ring)
      : worker_(worker), tag_(tag), ring_(ring) {}

  [[nodiscard]] bool empty() const { return frames_.empty(); }

  /// Starts to take the next frame, if one is waiting and the backlog is below `limit_bytes`. A
  /// ring that is only full for a moment gets none, since each costs a copy.
  bool grow(size_t limit_bytes);

  /// The ring's consumer is at work.
  void note_free_slot() { full_since_.restart(); }

  /// That of the oldest frame's transfer.
  [[nodiscard]] ucs_status_t status() const { return frames_.front().request.status(); }

  [[nodiscard]] bool is_receiving() const {
    return std::ranges::any_of(frames_, [](const Frame& frame) { return frame.request.pending(); });
  }

  /// Copies the oldest frame to its slot, has `publish` hand that on, and only then forgets it.
  void deliver(std::span<u8> slot, const std::function<void()>& publish);

 private:
  struct Frame {
    std::unique_ptr<u8[]> data;
    size_t bytes;
    UcxRequest request;
  };

  const UcxWorker& worker_;
  ucp_tag_t tag_;
  engine::RingCounters& ring_;
  Deadline full_since_{0};
  std::deque<Frame> frames_;
};

}  // namespace venturi
