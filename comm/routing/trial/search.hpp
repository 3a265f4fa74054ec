// Which calls a trial times, and what it concludes. The ranks get the same times, so they decide
// alike.
#pragma once

#include <span>

#include "comm/routing/trial/finding.hpp"

namespace venturi {

enum class Side : u8 { stock, ours };
enum class Sample : u8 { tensor, noise };

/// The size of a call is that of its larger buffer.
inline constexpr u64 largest_trial_bytes = 16 * mib;

/// Each function is collective, and has the same result on all ranks.
class Stopwatch {
 public:
  virtual ~Stopwatch() = default;

  /// The seconds that `repeats` calls in a row take.
  virtual double time(Side side, Sample sample, OperationKind kind, u64 bytes, size_t repeats) = 0;

  /// Throws unless both sides' last calls, which had `bytes`, gave the same result.
  virtual void compare(u64 bytes) = 0;

  /// The seconds since the trial began, as of the last call.
  [[nodiscard]] virtual double elapsed() const = 0;
};

struct TrialPlan {
  int ranks;
  std::span<const OperationKind> kinds;  ///< First allreduce. At most one is made of sends.
  u64 least_bytes;                       ///< A power of four.
  double ratio;                          ///< That by which the tensor shrinks.
};

/// The rate of the stock library's all-gather, in GB/s.
double find_pace(Stopwatch& stopwatch, const TrialPlan& plan);

/// What each rank sends at that pace, in Gbit/s.
inline double link_gbps_at(double pace, int ranks) { return 8 * pace * (ranks - 1) / ranks; }

Finding find_verdict(Stopwatch& stopwatch, const TrialPlan& plan, double pace);

}  // namespace venturi
