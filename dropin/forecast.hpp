// What `venturi run --observe` makes of the calls that it has timed and sampled.
#pragma once

#include <span>

#include "base/memory.hpp"
#include "codec/frame.hpp"
#include "dropin/figures.hpp"

namespace venturi::dropin {

/// Shorter calls gain too little to be worth timing.
inline constexpr u64 least_observed_bytes = 128 * kib;

/// Whole tiles, spread evenly over a buffer.
struct SamplePlan {
  static constexpr u64 most_tiles = 16;

  /// `turn` moves them, so that a buffer that comes again shows other parts.
  SamplePlan(u64 buffer_bytes, u64 turn);

  /// To host memory. It waits for that.
  void copy(MemorySpace space, const u8* buffer, u8* sample) const;

  u64 tiles;
  u64 stride;
  u64 offset;
};

/// One call, or a group as its largest.
struct ObservedCall {
  OperationKind kind;
  ElementType type;
  u64 bytes;
  bool is_on_device;
  double seconds = 0;       ///< That it ran, and no call before it did.
  double wall_seconds = 0;  ///< From the end of the call before to its own.
};

/// For the calls of one device, in their order. It adds to this process's figures.
class Forecaster {
 public:
  /// Without a `sample`, the call is taken to be like the last of its kind.
  void add(const ObservedCall& call, std::span<const u8> sample);

 private:
  struct Sampled {
    double ratio = 1;
    double cpu_seconds_per_byte = 0;
  };

  struct Period {
    u64 window_ns = 0;
    u64 busy_ns = 0;
  };

  void add_to_window(const ObservedCall& call);

  std::array<Sampled, operation_kinds> last_;
  u64 calls_ = 0;
  Period earlier_;
  Period current_;
};

}  // namespace venturi::dropin
