// Polling with a deadline.
#pragma once

#include <chrono>
#include <thread>

namespace venturi {

/// Measures how long a wait has gone without progress.
class Deadline {
 public:
  /// A limit of 0 never expires.
  explicit Deadline(double limit_seconds) : limit_seconds_(limit_seconds) {}

  void restart() { start_ = Clock::now(); }

  [[nodiscard]] double limit_seconds() const { return limit_seconds_; }

  [[nodiscard]] double elapsed_seconds() const {
    return std::chrono::duration<double>(Clock::now() - start_).count();
  }

  [[nodiscard]] bool expired() const {
    return limit_seconds_ > 0 && elapsed_seconds() > limit_seconds_;
  }

  /// Gives the core away between two polls: briefly while news may be close, then by sleeping.
  void pause() const {
    constexpr double spin_seconds = 0.02;
    if (elapsed_seconds() < spin_seconds) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  double limit_seconds_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace venturi
