// Adds operations to a program: their sizes, types, contents and places in the arena.
#pragma once

#include "tests/differential/nccl_settings.hpp"

namespace venturi::differential {

class Builder {
 public:
  Builder(u64 seed, const Settings& chosen);

  /// A message's bytes, often close to a threshold.
  size_t any_size();

  /// Each of these returns the operation's number. A `plain` one is cheap to make and to run.
  int add_message(int comm, int from, int to, size_t bytes, bool plain = false);

  /// `bytes` is rounded up to whole blocks and elements. `root` is a rank of the job.
  int add_collective(int comm, Pattern pattern, size_t bytes, int root = none, bool plain = false);

  /// Makes the operations from `first` on one bundle.
  void bundle_from(int first);

  /// Has `rank` give `consumer` what it got from `producer`, if that is aligned for it. Each is a
  /// message or a broadcast.
  void chain(int producer, int consumer, int rank);

  [[nodiscard]] int operation_count() const { return static_cast<int>(program.operations.size()); }

  [[nodiscard]] const std::vector<int>& ranks_of(int comm) const {
    return program.communicators[comm].ranks;
  }

  const Settings& settings;
  Random random;
  Program program;

 private:
  int add(int comm, const support::Call& shape, const std::vector<int>& ranks, bool plain);
  ElementType type_that_divides(size_t bytes);
  Content content_for(const Operation& operation, ElementType type, bool plain);
  void place(Operation& operation, int index, bool plain);
  Region allocate(int rank, size_t bytes, size_t shift = 0);

  std::vector<size_t> used_bytes_;  ///< By rank.
};

}  // namespace venturi::differential
