// Where the stripes of the ucx link to one peer meet. Stripe k of n carries slots k, k + n and so
// on of each ring, so slots finish out of order, and the rings' counters must hide that.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <vector>

#include "pipeline/engine/mailbox.hpp"

namespace venturi {

enum class Direction : u8 { outgoing, incoming };

/// All its stripes' threads can use it at once.
class Reassembly {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds grace{250};

  Reassembly(int peer, engine::Mailbox& inbox, engine::Mailbox& outbox, size_t stripes);

  [[nodiscard]] int peer() const { return peer_; }
  [[nodiscard]] size_t stripes() const { return progress_.size(); }
  [[nodiscard]] engine::Mailbox& inbox() const { return inbox_; }
  [[nodiscard]] engine::Mailbox& outbox() const { return outbox_; }

  /// `stripe` has moved all its slots before `next`. The ring gets those that no stripe holds up.
  void advance(size_t stripe, Direction direction, Channel channel, u64 next);

  /// Nothing more will come on `stripe`. Once that is so of all, the inbox gets the peer's `notice`
  /// if any of them had it, and otherwise says that the peer is unreachable.
  void end(size_t stripe, const std::optional<engine::Failure>& notice);

  /// A connection to the peer broke, in either direction. The others may never notice.
  void mark_broken(Clock::time_point now);

  /// Whether one broke so long ago that nothing more can be expected on the others. A peer that
  /// leaves in order closes them all at once, and the end of one can overtake the last frame of
  /// another.
  [[nodiscard]] bool is_lost(Clock::time_point now) const { return now >= lost_at_.load(); }

 private:
  struct Progress {
    u64 next[2][channel_count];  ///< By direction.
    bool has_ended = false;
  };

  const int peer_;
  engine::Mailbox& inbox_;
  engine::Mailbox& outbox_;
  std::atomic<Clock::time_point> lost_at_ = Clock::time_point::max();

  std::mutex mutex_;  ///< Guards the members below, and makes one writer of the threads.
  std::vector<Progress> progress_;
  engine::Failure notice_;
};

}  // namespace venturi
