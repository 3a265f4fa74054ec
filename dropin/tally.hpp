// What the drop-ins count, in memory that `venturi run` shares with every process below it. So
// nothing is lost however those end.
#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <string>

#include "base/descriptor.hpp"
#include "dropin/figures.hpp"

namespace venturi::dropin {

struct Tally {
  static constexpr size_t most_verdicts = 8;
  using Text = std::array<char, 600>;

  /// A verdict, as the summary gives it.
  struct Note {
    std::atomic<u64> subject;  ///< A hash of what it is about, or 0 while it is free.
    std::atomic<bool> is_written;
    Text text;
  };

  struct alignas(64) Process {
    std::atomic<pid_t> pid;
    Figures figures;
  };

  u64 key;  ///< Tells the right memory from whatever a stale variable leads to.
  std::array<Note, most_verdicts> verdicts;
  pid_t keeper;                     ///< The process that holds the file, and prints the summary.
  std::atomic<bool> is_called_off;  ///< The program could not be started.
  std::atomic<bool> is_ending;
  std::atomic<bool> is_reported;
  std::array<Process, 256> processes;  ///< Any further ones share the last.
  std::atomic<u32> threads;
  std::array<Process, 8> of_threads;  ///< See count_message().

  /// Unless it has one about the same `subject`, or no room.
  void note(const std::string& subject, const std::string& text);
};

/// The one that VENTURI_RUN_TALLY names, or null.
Tally* tally();

/// This process's in that, or else ones that nobody reads.
Figures& own_figures();

/// Counts a send of MPI's. The first few threads have figures of their own for that, since an
/// atomic sum would wait for the message's cache line, and so take as long as the send.
void count_message(Outcome outcome, u64 bytes);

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
