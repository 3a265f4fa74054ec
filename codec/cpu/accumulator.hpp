// Reduces tiles on the CPU.
#pragma once

#include <array>
#include <cfenv>

#include "codec/job.hpp"

namespace venturi::codec::cpu {

/// While it lives, the thread rounds to nearest and keeps subnormals, whatever the program set.
class Accumulator {
 public:
  explicit Accumulator(const Work& work);
  ~Accumulator();
  Accumulator(const Accumulator&) = delete;
  Accumulator& operator=(const Accumulator&) = delete;

  void add(const u8* tile, u32 bytes);

  /// Rounds the total into `tile`. The next add() starts another total.
  void finish(u8* tile, u32 bytes);

 private:
  Work work_;
  bool empty_ = true;
  std::fenv_t caller_environment_{};
  alignas(64) std::array<u8, tile_bytes * sizeof(float)> totals_;
};

}  // namespace venturi::codec::cpu
