// What the drop-ins count in one process, or in several together. It can be copied as bytes.
#pragma once

#include <array>

#include "base/atomics.hpp"
#include "pipeline/plan/operation.hpp"

namespace venturi::dropin {

/// What became of a call. All but the first say why it was forwarded.
enum class Outcome : u8 {
  compressed,
  small,
  slower,
  rdma,
  unasked,
  fast_link,
  many_ranks,
  captured,
  buffered,
  no_link,
  one_rank,
  one_machine,
  non_blocking,
  observed,
  unaccepted,
  unserved,
};

inline constexpr size_t outcome_count = static_cast<size_t>(Outcome::unserved) + 1;

enum class Library : u8 { nccl, mpi };

/// A word that several threads may add to, and others read.
class Counter {
 public:
  void operator+=(u64 more) { add_relaxed(value_, more); }

  /// If no other thread adds to it.
  void add_alone(u64 more) {
    std::atomic_ref(value_).store(*this + more, std::memory_order_relaxed);
  }

  void raise_to(u64 least) {
    u64 seen = *this;
    while (seen < least && !std::atomic_ref(value_).compare_exchange_weak(seen, least)) {
    }
  }

  operator u64() const { return load_relaxed(value_); }  // NOLINT(google-explicit-constructor)

 private:
  u64 value_ = 0;
};

struct Count {
  Counter calls;
  Counter bytes;
};

struct Coded {
  Counter raw_bytes;
  Counter wire_bytes;
};

struct OperationFigures {
  std::array<Count, outcome_count> outcomes;
  Coded sent;

  // Under --observe.
  Coded sampled;  ///< Each sample is weighted by the bytes that it stands for.
  Counter timed_bytes;
  Counter stock_ns;     ///< That those took.
  Counter expected_ns;  ///< That they would take, by a model.

  [[nodiscard]] const Count& of(Outcome outcome) const {
    return outcomes.at(static_cast<size_t>(outcome));
  }
  [[nodiscard]] Count total() const;
};

struct Figures {
  /// Of several processes, these are added up,
  struct Sums {
    Counter processes;                                         ///< That made a call.
    std::array<OperationFigures, operation_kinds> operations;  ///< A receive counts as a send.
    Coded against_history;
    Counter missed_by_history;  ///< See HistoryCounts.
    /// The later part of an observed run, and how long calls ran in it. Each is what has been added
    /// less what has been dropped.
    Counter window_ns, busy_ns, dropped_window_ns, dropped_busy_ns;
  } sums;

  /// and of these the greatest counts.
  struct Peaks {
    Counter history_held_bytes;
    Counter history_wanted_bytes;
    std::array<Counter, 2> is_loaded;  ///< By Library.
    std::array<Counter, 2> is_called;
  } peaks;

  [[nodiscard]] OperationFigures& of(OperationKind kind) {
    return sums
        .operations[static_cast<size_t>(kind == OperationKind::recv ? OperationKind::send : kind)];
  }

  void count(Library library, OperationKind kind, Outcome outcome, u64 bytes) {
    Count& count = of(kind).outcomes[static_cast<size_t>(outcome)];
    count.calls += 1;
    count.bytes += bytes;
    peaks.is_called[static_cast<size_t>(library)].raise_to(1);
    sums.processes.raise_to(1);
  }

  void add(const Figures& other);

  /// Of all operations together.
  [[nodiscard]] OperationFigures total() const;
};

}  // namespace venturi::dropin
