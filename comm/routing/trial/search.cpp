#include "comm/routing/trial/search.hpp"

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

/// Among many ranks, latency alone can hold a chain's gain down to this.
constexpr double close_gain = 0.8;

// How long the stock library's calls of one timing take.
constexpr double largest_size_seconds = 0.006;
constexpr double smaller_size_seconds = 0.002;
constexpr size_t most_repeats = 32;

/// A timing as long as this needs no second look, if it is what the pace predicts.
constexpr double telling_seconds = 0.009;

/// With less for each rank, a call's time is much of it latency, which may favour either side.
constexpr u64 telling_piece_bytes = mib;

/// A shaped link lets about a quarter of this pass at once, however slow it is.
constexpr u64 least_bytes_of_all_ranks = 8 * mib;

/// No smaller size is begun after this.
constexpr double patience_seconds = 0.3;

/// The largest size decides for all above it, so the link must bound it. This says whether to go on
/// from one whose all-gather takes `seconds`.
bool is_too_small(u64 bytes, int ranks, double seconds) {
  constexpr u64 least_piece_bytes = 32 * kib;
  const u64 piece = bytes / static_cast<u64>(ranks);
  return bytes < largest_trial_bytes &&
         (piece < least_piece_bytes || seconds < (piece < telling_piece_bytes ? 0.005 : 0.0015));
}

u64 largest_size(int ranks, double pace) {
  u64 bytes = mib;
  while (is_too_small(bytes, ranks, static_cast<double>(bytes) / pace / 1e9)) bytes *= size_step;
  return bytes;
}

/// The best times of one call at one size.
class Duel {
 public:
  Duel(Stopwatch& stopwatch, Sample sample, OperationKind kind, u64 bytes, size_t repeats)
      : stopwatch_(&stopwatch), sample_(sample), kind_(kind), bytes_(bytes), repeats_(repeats) {}

  /// The sides take turns until `suffices` or they have had `most` each. A shaper's bucket fills in
  /// the pause before a duel, so the very first timing counts only until there is another.
  template <class Suffices>
  void fight(int most, const Suffices& suffices) {
    for (int round = 1; round <= most; ++round) {
      if (round == 2) ours_ = std::numeric_limits<double>::infinity();
      for (const Side side : {Side::ours, Side::stock}) {
        double& best = side == Side::ours ? ours_ : stock_;
        best = std::min(best, stopwatch_->time(side, sample_, kind_, bytes_, repeats_) /
                                  static_cast<double>(repeats_));
      }
      if (suffices(round)) return;
    }
  }

  [[nodiscard]] OperationKind kind() const { return kind_; }
  [[nodiscard]] u64 bytes() const { return bytes_; }
  [[nodiscard]] double gain() const { return stock_ / ours_; }
  [[nodiscard]] double stock_seconds() const { return stock_; }

  /// On the further bytes alone, which latency has no part in.
  [[nodiscard]] double gain_beyond(const Duel& smaller) const {
    return (stock_ - smaller.stock_) / (ours_ - smaller.ours_);
  }

  [[nodiscard]] Finding::Rates rates() const {
    const double gigabytes = static_cast<double>(bytes_) / 1e9;
    return {bytes_, gigabytes / ours_, gigabytes / stock_};
  }

 private:
  Stopwatch* stopwatch_;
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
    std::vector<OperationKind> winning = try_largest_size();
    for (u64 bytes = largest_ / size_step; bytes >= plan_.least_bytes; bytes /= size_step) {
      if (stopwatch_.elapsed() > patience_seconds) break;
      std::erase_if(winning,
                    [&](OperationKind kind) { return !wins(duel_on_tensor(kind, bytes, true)); });
    }
    // Sends are tried in a ring, but a program may send to all ranks at once, as an all-gather
    // does.
    Verdict& verdict = finding_.verdict;
    if (plan_.ranks > 2 && std::ranges::count(plan_.kinds, OperationKind::send) > 0 &&
        !verdict.ever_takes(Verdict::allgather))
      verdict.from_bytes[Verdict::send] = Verdict::never;
    return finding_;
  }

 private:
  [[nodiscard]] static u64 moved_by(OperationKind kind, u64 bytes) {
    return kind == OperationKind::allreduce ? 2 * bytes : bytes;
  }

  [[nodiscard]] double predicted_seconds(OperationKind kind, u64 bytes) const {
    return static_cast<double>(moved_by(kind, bytes)) / pace_ / 1e9;
  }

  [[nodiscard]] size_t repeats_for(OperationKind kind, u64 bytes) const {
    const double seconds = bytes == largest_ ? largest_size_seconds : smaller_size_seconds;
    const auto timed = static_cast<u64>(std::lround(seconds / predicted_seconds(kind, bytes)));
    const u64 least = bytes == largest_ ? least_bytes_of_all_ranks / static_cast<u64>(plan_.ranks) /
                                              moved_by(kind, bytes)
                                        : 1;
    return std::clamp<u64>(std::max(timed, least), 1, most_repeats);
  }

  /// A first round may pay for connecting. A close result gets a third, unless it is to be settled
  /// at a larger size, or is the one that settles.
  Duel duel_on_tensor(OperationKind kind, u64 bytes, bool is_last_word) {
    Duel duel(stopwatch_, Sample::tensor, kind, bytes, repeats_for(kind, bytes));
    const double predicted = predicted_seconds(kind, bytes);
    double first_gain = 0;
    duel.fight(is_last_word && bytes <= largest_ ? 3 : 2, [&](int round) {
      if (round > 1)
        return std::max(first_gain, duel.gain()) < 1 || duel.gain() > 1.1 * least_gain_;
      first_gain = duel.gain();
      const bool is_telling =
          predicted > telling_seconds && duel.stock_seconds() < 1.15 * predicted;
      return (is_telling && first_gain >= (is_last_word ? safe_gain_ : least_gain_)) ||
             std::max(last_gain_, first_gain) < hopeless_gain;
    });
    last_gain_ = duel.gain();
    return duel;
  }

  bool keeps_up_on_noise(OperationKind kind, u64 bytes) {
    Duel duel(stopwatch_, Sample::noise, kind, bytes, repeats_for(kind, bytes));
    duel.fight(3, [&](int round) { return round > 1 && duel.gain() >= least_gain_on_noise; });
    return duel.gain() >= least_gain_on_noise;
  }

  void take(OperationKind kind, u64 bytes) {
    finding_.verdict.from_bytes.at(verdict_kind_of(kind)) =
        kind == OperationKind::alltoall ? bytes / static_cast<u64>(plan_.ranks) : bytes;
  }

  /// If so, it takes the kind from the duel's size.
  bool wins(const Duel& duel) {
    if (duel.gain() < safe_gain_ &&
        (duel.gain() < least_gain_ || !keeps_up_on_noise(duel.kind(), duel.bytes())))
      return false;
    take(duel.kind(), duel.bytes());
    return true;
  }

  /// Returns the kinds that win at it.
  std::vector<OperationKind> try_largest_size() {
    // On a slow link among many ranks, there is time for a larger size only where it is needed.
    const bool may_go_up =
        largest_ < largest_trial_bytes &&
        size_step * largest_ < telling_piece_bytes * static_cast<u64>(plan_.ranks);
    std::vector<OperationKind> winning;
    std::vector<Duel> close;
    std::vector<Duel> lost;
    const auto judge = [&](OperationKind kind) {
      const Duel duel = duel_on_tensor(kind, largest_, !may_go_up);
      stopwatch_.compare(largest_);
      finding_.rates.at(verdict_kind_of(kind)) = duel.rates();
      const bool is_close = may_go_up && duel.gain() >= close_gain && duel.gain() < safe_gain_;
      // A send's size is already that for one rank, and an all-to-all would have to be much larger.
      if ((!is_close || kind == OperationKind::send) && wins(duel)) return winning.push_back(kind);
      (is_close ? close : lost).push_back(duel);
    };
    std::ranges::for_each(plan_.kinds, judge);
    // A verdict lasts, so one kind alone does not lose by a hiccup.
    if (lost.size() == 1 && lost.front().gain() >= hopeless_gain) judge(lost.front().kind());
    settle(std::move(close));
    return winning;
  }

  /// Where a kind gains in full at a larger size, latency was what kept it from that. The same then
  /// holds for those that came as close, or that won. So the weakest is tried, and then a winner.
  void settle(std::vector<Duel> close) {
    if (close.empty()) return;
    std::ranges::sort(close, {}, &Duel::gain);
    const auto winner = std::find_if(close.begin() + 1, close.end(),
                                     [&](const Duel& duel) { return duel.gain() >= least_gain_; });
    for (const auto smaller : {close.begin(), winner}) {
      if (smaller == close.end()) return;
      const Duel duel = duel_on_tensor(smaller->kind(), size_step * largest_, true);
      const bool suffices = duel.gain() >= safe_gain_;
      if (!suffices && (duel.gain() < least_gain_ || duel.gain_beyond(*smaller) < safe_gain_))
        continue;
      for (const Duel& each : close) {
        if (each.gain() >= std::min(smaller->gain(), least_gain_))
          take(each.kind(), duel.bytes() * (suffices ? 1 : size_step));
      }
      return;
    }
  }

  Stopwatch& stopwatch_;
  const TrialPlan& plan_;
  double pace_;
  u64 largest_;
  double least_gain_ = 1 + least_share_of_ratio * (plan_.ratio - 1);
  /// At worst, data that does not shrink takes `ratio` times as long.
  double safe_gain_ = std::max(least_gain_, (least_gain_on_noise * plan_.ratio));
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
    if (is_too_small(bytes, plan.ranks, first)) continue;
    // Neither a hiccup nor a bucket's burst decides the middle one of three.
    std::array seconds = {first, time(bytes), time(bytes)};
    std::ranges::sort(seconds);
    if (!is_too_small(bytes, plan.ranks, seconds[1]))
      return static_cast<double>(bytes) / seconds[1] / 1e9;
  }
}

Finding find_verdict(Stopwatch& stopwatch, const TrialPlan& plan, double pace) {
  return Search(stopwatch, plan, pace).run();
}

}  // namespace venturi
