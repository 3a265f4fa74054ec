// Times a new communicator against the stock library on generated data, and compares their results.
#pragma once

#include <functional>
#include <optional>

#include "comm/routing/trial/buffers.hpp"
#include "comm/routing/trial/placement.hpp"

namespace venturi {

class Communicator;

/// Runs a group of operations so many times, and waits for them. They have only their signatures,
/// peers, buffers' starts and streams.
using Contender = std::function<void(std::span<const Operation> group, size_t repeats)>;

/// What the stock library is asked.
struct Contest {
  Contender stock;
  ElementType type;  ///< bf16 or f32.
  std::span<const OperationKind> kinds;
  u64 least_bytes;
  /// What the stock library does beside our calls of some kinds. It need only start that.
  std::function<bool(OperationKind)> has_work_beside;
  std::function<void(std::span<const Operation> group)> beside_ours;
};

/// Its ranks have agreed that this trial proves nothing, or that ours must not be used.
class TrialFailed : public Error {
 public:
  using Error::Error;
};

/// Each function is collective. It borrows the bootstrap.
class Trial final : private Stopwatch {
 public:
  /// Finds the stock library's pace, for which a communicator can then be set up.
  Trial(Bootstrap& bootstrap, int device, Contest contest);

  [[nodiscard]] double link_gbps() const { return link_gbps_at(pace_, plan_.ranks); }

  /// Freeing it waits for all kernels on its GPU.
  [[nodiscard]] std::shared_ptr<void> memory() const { return buffers_; }

  /// `ours` must take every operation. After TrialFailed, it may have been aborted.
  Finding run(Communicator& ours);

 private:
  double time(Side side, Sample sample, OperationKind kind, u64 bytes, size_t repeats) override;
  void compare(u64 bytes) override;
  [[nodiscard]] double elapsed() const override { return elapsed_; }

  [[nodiscard]] std::vector<Operation> group_of(Side side, Sample sample, OperationKind kind,
                                                u64 bytes);
  void run_ours(std::span<const Operation> group, size_t repeats);

  /// The stock library's errors are not ours to handle, since the ranks may be out of step.
  void by_stock(const std::function<void()>& calls);

  /// Runs a local `step`, which returns seconds, and returns the most of any rank.
  double on_all(const std::function<double()>& step);

  Bootstrap& bootstrap_;
  int device_;
  Contest contest_;
  TrialPlan plan_;
  Deadline clock_{0};
  double elapsed_ = 0;
  double longest_ = 0;  ///< Of the stock library's timings.
  std::shared_ptr<TrialBuffers> buffers_;
  std::optional<std::pair<Sample, u64>> prepared_;
  double pace_ = 0;
  Communicator* ours_ = nullptr;
};

}  // namespace venturi
