// How the benchmarks time things.
#pragma once

#include <algorithm>
#include <vector>

#include "tools/bench/workbench.hpp"

namespace venturi::bench {

/// Calls made back to back in one timed run, so that a short one outlasts a shaped link's burst.
inline size_t calls_per_run(size_t bytes) { return std::clamp<size_t>(64 * mib / bytes, 1, 64); }

/// The seconds of several runs.
struct Times {
  double median;
  double least;
  double most;

  [[nodiscard]] double spread_percent() const { return 100 * (most - least) / median; }
};

inline Times times_of(std::vector<double> seconds) {
  std::ranges::sort(seconds);
  return {seconds[seconds.size() / 2], seconds.front(), seconds.back()};
}

/// The median of what `timed_run` returns, after one run to warm up.
template <class TimedRun>
double median_seconds(int runs, TimedRun timed_run) {
  timed_run();
  std::vector<double> seconds(static_cast<size_t>(runs));
  std::ranges::generate(seconds, timed_run);
  return times_of(seconds).median;
}

/// The time of `call(0)` to `call(calls - 1)`, back to back.
template <class Call>
double seconds_of_calls(Workbench& workbench, size_t calls, Call call) {
  return workbench.seconds_of([&] {
    for (size_t i = 0; i < calls; ++i) call(i);
  });
}

template <class Call>
double median_seconds_of_calls(Workbench& workbench, int runs, size_t calls, Call call) {
  return median_seconds(runs, [&] { return seconds_of_calls(workbench, calls, call); });
}

inline double gbps(size_t bytes, double seconds) {
  return static_cast<double>(bytes) / seconds / 1e9;
}

}  // namespace venturi::bench
