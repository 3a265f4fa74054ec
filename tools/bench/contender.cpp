#include "tools/bench/contender.hpp"

#include <numeric>

#include "base/waiting.hpp"

namespace venturi::bench {

Contender::Contender(const Settings& settings, Workload& workload, Workbench& workbench,
                     Transport& transport, const support::Call& call, Check check)
    : settings_(settings),
      workload_(workload),
      workbench_(workbench),
      transport_(transport),
      call_(call),
      check_(check),
      in_place_(settings.in_place && transport.works_in_place()),
      // In place, a reduction uses up its input.
      calls_per_run_(settings.in_place && call.reduces() ? 1 : calls_per_run(call.bytes())) {
  run();
  if (check != Check::nothing && call.reduces() && is_float(call.type)) {
    error_ = workload_.rounding_error(call, in_place_, last_turn());
  }
}

double Contender::run() {
  const u64 handed_over = transport_.handed_over_bytes();
  calls_ += calls_per_run_;
  const support::Buffers last = workload_.prepare(call_, in_place_, last_turn());
  World::barrier();
  const Deadline stopwatch(0);
  for (u64 turn = calls_ - calls_per_run_; turn < calls_; ++turn)
    transport_.run(call_, in_place_ || call_.is_delta ? last : workload_.buffers(turn));
  workbench_.finish();
  const double seconds = World::greatest(stopwatch.elapsed_seconds());
  if (check_ == Check::as_ours || (check_ == Check::as_peer && !call_.reduces())) {
    // A reduction that was handed over has NCCL's bits.
    wrong_ += workload_.count_wrong(call_, in_place_, transport_.handed_over_bytes() == handed_over,
                                    last_turn());
  }
  return seconds;
}

bool Contender::take_turn() {
  if (std::ssize(runs_) == settings_.runs ||
      std::reduce(runs_.begin(), runs_.end()) >= settings_.enough_seconds) {
    return false;
  }
  runs_.push_back(run());
  return true;
}

Times Contender::times() const {
  std::vector<double> each = runs_;
  for (double& seconds : each) seconds /= static_cast<double>(calls_per_run_);
  return times_of(each);
}

void take_turns(std::initializer_list<Contender*> contenders) {
  for (bool any = true; any;) {
    any = false;
    for (Contender* contender : contenders) any = contender->take_turn() || any;
  }
}

}  // namespace venturi::bench
