#include "comm/trial/search.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace venturi {
namespace {

/// Sizes are so far apart, and the margins so wide, that noise seldom changes a verdict.
constexpr u64 size_step = 4;
constexpr double least_share_of_ratio = 0.25;  ///< Of what the tensor's ratio promises.
constexpr double least_gain_on_noise = 0.92;

/// Two kinds in a row below this are no hiccup, and a second look would take long.
constexpr double hopeless_gain = 0.5;

// How long the stock library's calls of one timing take.
constexpr double pace_seconds = 0.008;
constexpr double largest_size_seconds = 0.006;
constexpr double smaller_size_seconds = 0.002;
constexpr size_t most_repeats = 32;

/// A shaped link lets about a quarter of this pass at once, however slow it is.
constexpr u64 least_bytes_of_all_ranks = 8 * mib;

/// No smaller size is begun after this.
constexpr double patience_seconds = 0.3;

/// The largest size is the one that decides for all above it, so the link must bound it.
u64 largest_size(int ranks, double pace) {
  constexpr u64 least_piece_bytes = 32 * kib;
  u64 bytes = mib;
  while (bytes < largest_trial_bytes &&
         (bytes < least_piece_bytes * static_cast<u64>(ranks) ||
          static_cast<double>(size_step * bytes) <= largest_size_seconds * pace * 1e9)) {
    bytes *= size_step;
  }
  return bytes;
}

/// The best times of one call at one size.
class Duel {
 public:
  Duel(Stopwatch& stopwatch, Sample sample, OperationKind kind, u64 bytes, size_t repeats)
      : stopwatch_(stopwatch), sample_(sample), kind_(kind), bytes_(bytes), repeats_(repeats) {}

  /// The sides take turns until `suffices` or they have had `most` each. A shaper's bucket fills in
  /// the pause before a duel, so the very first timing counts only until there is another.
  template <class Suffices>
  void fight(int most, const Suffices& suffices) {
    for (int round = 1; round <= most; ++round) {
      if (round == 2) ours_ = std::numeric_limits<double>::infinity();
      for (const Side side : {Side::ours, Side::stock}) {
        double& best = side == Side::ours ? ours_ : stock_;
        best = std::min(best, stopwatch_.time(side, sample_, kind_, bytes_, repeats_) /
                                  static_cast<double>(repeats_));
      }
      if (suffices(round)) return;
    }
  }

  [[nodiscard]] double gain() const { return stock_ / ours_; }

  [[nodiscard]] Finding::Rates rates() const {
    const double gigabytes = static_cast<double>(bytes_) / 1e9;
    return {bytes_, gigabytes / ours_, gigabytes / stock_};
  }

 private:
  Stopwatch& stopwatch_;
  Sample sample_;
  OperationKind kind_;
  u64 bytes_;
  size_t repeats_;
  double stock_ = std::numeric_limits<double>::infinity();
  double ours_ = stock_;
};

class Search {
 public:
  Search(Stopwatch& stopwatch, const TrialPlan& plan, double pace)
      : stopwatch_(stopwatch), plan_(plan), pace_(pace), largest_(largest_size(plan.ranks, pace)) {
    finding_.link_gbps = link_gbps_at(pace, plan.ranks);
  }

  Finding run() {
    std::vector<OperationKind> winning(plan_.kinds.begin(), plan_.kinds.end());
    for (u64 bytes = largest_; bytes >= plan_.least_bytes; bytes /= size_step) {
      if (bytes < largest_ && stopwatch_.elapsed() > patience_seconds) break;
      std::erase_if(winning, [&](OperationKind kind) { return !wins(kind, bytes); });
      // Sends are tried in a ring, but a program may send to all ranks at once, as an all-gather
      // does.
      if (bytes == largest_ && plan_.ranks > 2 &&
          std::ranges::count(winning, OperationKind::allgather) == 0)
        std::erase(winning, OperationKind::send);
      for (const OperationKind kind : winning) {
        finding_.verdict.from_bytes.at(verdict_kind_of(kind)) =
            kind == OperationKind::alltoall ? bytes / static_cast<u64>(plan_.ranks) : bytes;
      }
    }
    return finding_;
  }

 private:
  [[nodiscard]] size_t repeats_for(OperationKind kind, u64 bytes) const {
    const u64 moved = kind == OperationKind::allreduce ? 2 * bytes : bytes;
    const double seconds = bytes == largest_ ? largest_size_seconds : smaller_size_seconds;
    const auto timed =
        static_cast<u64>(std::lround(seconds * pace_ * 1e9 / static_cast<double>(moved)));
    const u64 least =
        bytes == largest_ ? least_bytes_of_all_ranks / static_cast<u64>(plan_.ranks) / moved : 1;
    return std::clamp<u64>(std::max(timed, least), 1, most_repeats);
  }

  bool wins(OperationKind kind, u64 bytes) {
    const bool is_largest = bytes == largest_;
    const size_t repeats = repeats_for(kind, bytes);
    const double least_gain = 1 + least_share_of_ratio * (plan_.ratio - 1);
    // At worst, data that does not shrink takes `ratio` times as long.
    const double safe_gain = std::max(least_gain, least_gain_on_noise * plan_.ratio);

    // A first round may pay for connecting. A close result gets a third.
    Duel tensor(stopwatch_, Sample::tensor, kind, bytes, repeats);
    double first_gain = 0;
    tensor.fight(3, [&](int round) {
      if (round > 1)
        return std::max(first_gain, tensor.gain()) < 1 || tensor.gain() > 1.1 * least_gain;
      first_gain = tensor.gain();
      return std::max(last_gain_, first_gain) < hopeless_gain;
    });
    last_gain_ = tensor.gain();
    if (is_largest) {
      stopwatch_.compare(bytes);
      finding_.rates.at(verdict_kind_of(kind)) = tensor.rates();
    }
    if (tensor.gain() < least_gain || tensor.gain() >= safe_gain) return tensor.gain() >= safe_gain;

    Duel noise(stopwatch_, Sample::noise, kind, bytes, repeats);
    noise.fight(3, [&](int round) { return round > 1 && noise.gain() >= least_gain_on_noise; });
    return noise.gain() >= least_gain_on_noise;
  }

  Stopwatch& stopwatch_;
  const TrialPlan& plan_;
  double pace_;
  u64 largest_;
  double last_gain_ = 1;
  Finding finding_;
};

}  // namespace

double find_pace(Stopwatch& stopwatch, const TrialPlan& plan) {
  const auto time = [&](u64 bytes) {
    return stopwatch.time(Side::stock, Sample::tensor, OperationKind::allgather, bytes, 1);
  };
  time(plan.least_bytes);  // It may have to connect.
  for (u64 bytes = mib;; bytes *= size_step) {
    const double first = time(bytes);
    if (first * size_step < pace_seconds && bytes < largest_trial_bytes) continue;
    // Neither a hiccup nor a bucket's burst decides the middle one of three.
    std::array seconds = {first, time(bytes), time(bytes)};
    std::ranges::sort(seconds);
    if (seconds[1] * size_step >= pace_seconds || bytes == largest_trial_bytes)
      return static_cast<double>(bytes) / seconds[1] / 1e9;
  }
}

Finding find_verdict(Stopwatch& stopwatch, const TrialPlan& plan, double pace) {
  return Search(stopwatch, plan, pace).run();
}

}  // namespace venturi
