// Reduces tiles on the CPU.
#pragma once

#include <array>

#include "codec/job.hpp"

namespace venturi::codec::cpu {

/// Use it under a DefaultRounding.
class Accumulator {
 public:
  explicit Accumulator(const Job& job) : work_(job.work), factors_(job.factors) {}

  /// Takes the tile of the job's next operand.
  void add(const u8* tile, u32 bytes);

  /// Rounds the total into `tile`. The next add() starts another total.
  void finish(u8* tile, u32 bytes);

 private:
  Work work_;
  std::span<const u64> factors_;
  size_t added_ = 0;
  alignas(64) std::array<u8, tile_bytes * sizeof(float)> totals_;
};

}  // namespace venturi::codec::cpu
