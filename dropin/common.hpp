// What the two drop-ins share.
#pragma once

#include "comm/communicator.hpp"
#include "dropin/tally.hpp"

namespace venturi::dropin {

/// The environment's, with no timeout unless it sets one. Throws for a bad value.
Options read_options();

/// For where something else names a bad value.
Options options_or_defaults() noexcept;

/// Whether every call is to be forwarded, and timed.
bool only_observes() noexcept;

/// Logs a message, unless this process has logged it before.
void say_once(LogLevel level, const std::string& message) noexcept;

/// For the summary.
void note_finding(const Finding& finding);

/// Adds what a communicator sends to the tally.
class TrafficMeter {
 public:
  TrafficMeter() = default;
  ~TrafficMeter();
  TrafficMeter(const TrafficMeter&) = delete;
  TrafficMeter& operator=(const TrafficMeter&) = delete;

  void update(const Communicator& communicator);

 private:
  // What has been counted.
  std::array<Volume, operation_kinds> sent_;
  HistoryCounts history_;
};

}  // namespace venturi::dropin
