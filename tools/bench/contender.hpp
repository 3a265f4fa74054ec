// The timed and checked runs of one call on one transport.
#pragma once

#include "tools/bench/timing.hpp"
#include "tools/bench/transport.hpp"
#include "tools/bench/workload.hpp"

namespace venturi::bench {

/// A peer's reductions round in their own way, so only their error is worked out.
enum class Check : u8 { nothing, as_peer, as_ours };

/// All its functions are collective, and give the same on every rank.
class Contender {
 public:
  /// Makes the run that warms up.
  Contender(const Settings& settings, Workload& workload, Workbench& workbench,
            Transport& transport, const support::Call& call, Check check);

  /// Makes one more timed run, unless the settings have had enough. Returns whether it did.
  bool take_turn();

  [[nodiscard]] Times times() const;  ///< Of one call on the slowest rank.
  [[nodiscard]] double seconds() const { return times().median; }
  [[nodiscard]] size_t runs() const { return runs_.size(); }
  [[nodiscard]] u64 wrong() const { return World::total(wrong_); }
  [[nodiscard]] u64 calls() const { return calls_; }
  [[nodiscard]] std::optional<double> error() const { return error_; }  ///< If it reduces floats.

 private:
  double run();
  [[nodiscard]] u64 last_turn() const { return calls_ - 1; }

  const Settings& settings_;
  Workload& workload_;
  Workbench& workbench_;
  Transport& transport_;
  support::Call call_;
  Check check_;
  bool in_place_;
  size_t calls_per_run_;
  std::vector<double> runs_;
  u64 calls_ = 0;
  u64 wrong_ = 0;
  std::optional<double> error_;
};

/// Has them run in turn, so that all meet the same disturbances of a shared machine.
void take_turns(std::initializer_list<Contender*> contenders);

}  // namespace venturi::bench
