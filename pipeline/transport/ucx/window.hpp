// Bounds the bytes that are on their way to one stripe of a rank. If all its peers sent at once,
// the network would drop packets, and TCP waits 200 ms to resend a message's last.
//
// UCX sends a large frame only once its receive is posted, so the receives take turns at the
// window. That costs a round trip, which a sender with little on its way is spared.
#pragma once

#include <algorithm>
#include <chrono>

#include "base/portable.hpp"

namespace venturi {

/// A smaller frame is always sent at once.
inline constexpr size_t least_paced_bytes = 72 * kib;

/// Counts what one stripe of a rank has sent, and its peers have yet to take.
class SendWindow {
 public:
  /// Returns whether the frame must wait for its receive.
  bool begin(size_t bytes) { return (moving_ += bytes) > most_unpaced_bytes; }
  void finish(size_t bytes) { moving_ -= bytes; }

 private:
  static constexpr size_t most_unpaced_bytes = 256 * kib;

  size_t moving_ = 0;
};

class ReceiveWindow {
 public:
  using Clock = std::chrono::steady_clock;

  /// After which a peer that has stopped in mid-frame no longer holds up the others.
  static constexpr std::chrono::milliseconds patience{100};

  struct Transfer {
    size_t bytes;
    u64 turn;
    Clock::time_point begun;
  };

  explicit ReceiveWindow(size_t bytes) : least_limit_(bytes), limit_(bytes) {}

  [[nodiscard]] bool has_waiting() const { return served_ != turns_; }

  /// Its owner must then try to begin it until that succeeds.
  Transfer line_up(size_t bytes) { return {bytes, turns_++, {}}; }

  bool try_to_begin(Transfer& transfer, Clock::time_point now) {
    if (transfer.turn != served_) return false;
    if (now - last_begun_ > patience) moving_ = 0;
    if (moving_ >= limit_) return false;
    ++served_;
    moving_ += transfer.bytes;
    transfer.begun = last_begun_ = now;
    return true;
  }

  /// A distant peer needs a wider window. So that grows while frames take no longer for it.
  void finish(const Transfer& transfer, Clock::time_point now) {
    moving_ -= std::min(moving_, transfer.bytes);
    const Clock::duration taken = now - transfer.begun;
    quickest_ = std::min(quickest_, taken);
    if (taken > quickest_ + quickest_ / 2) {
      limit_ -= std::min(limit_ - least_limit_, transfer.bytes / 4);
    } else if (has_waiting()) {
      limit_ += transfer.bytes / 4;
    }
  }

 private:
  size_t least_limit_;
  size_t limit_;
  size_t moving_ = 0;
  u64 turns_ = 0;
  u64 served_ = 0;
  Clock::time_point last_begun_;
  Clock::duration quickest_ = Clock::duration::max();
};

/// Of a rank with several peers.
struct Windows {
  SendWindow sending;
  ReceiveWindow receiving;
};

}  // namespace venturi
