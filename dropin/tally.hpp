// What the drop-ins count, in memory that `venturi run` shares with every process below it. So
// nothing is lost however those end.
#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <string>

#include "base/descriptor.hpp"
#include "base/portable.hpp"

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
  unserved,
};

inline constexpr size_t outcome_count = static_cast<size_t>(Outcome::unserved) + 1;

struct Tally {
  struct Count {
    std::atomic<u64> calls;
    std::atomic<u64> bytes;
  };

  /// A verdict, as the summary gives it.
  struct Note {
    std::atomic<u64> subject;  ///< A hash of what it is about, or 0 while it is free.
    std::atomic<bool> is_written;
    std::array<char, 600> text;
  };

  /// See HistoryCounts.
  struct History {
    std::atomic<u64> raw_bytes;
    std::atomic<u64> wire_bytes;
    std::atomic<u64> missed_bytes;
    // Of the process that had the most.
    std::atomic<u64> held_bytes;
    std::atomic<u64> wanted_bytes;
  };

  u64 key;  ///< Tells the right memory from whatever a stale variable leads to.
  Count outcomes[outcome_count];
  std::atomic<u64> raw_bytes;
  std::atomic<u64> wire_bytes;
  History history;
  Note verdicts[8];
  pid_t keeper;  ///< The process that holds the file, and prints the summary.
  std::atomic<bool> is_ending;
  std::atomic<bool> is_reported;

  [[nodiscard]] Count& of(Outcome outcome) { return outcomes[static_cast<size_t>(outcome)]; }

  /// Unless it has one about the same `subject`, or no room.
  void note(const std::string& subject, const std::string& text);

  void count(Outcome outcome, u64 bytes) {
    of(outcome).calls.fetch_add(1, std::memory_order_relaxed);
    of(outcome).bytes.fetch_add(bytes, std::memory_order_relaxed);
  }
};

/// The one that VENTURI_RUN_TALLY names, or else one that nobody reads.
Tally& tally();

struct SharedTally {
  Descriptor file;
  Tally* counts;

  /// For VENTURI_RUN_TALLY. It names this process as the program, and is good while the keeper
  /// lives.
  [[nodiscard]] std::string name() const;
};

SharedTally make_shared_tally();

/// Wakes the keeper of a tally.
inline int ending_signal() { return SIGRTMIN; }

/// If this process is the program of `venturi run`, waits until the summary has been printed.
void await_summary();

}  // namespace venturi::dropin
