// What a rank's arena holds before a turn of a program, and must hold after it.
#pragma once

#include "tests/differential/nccl_program.hpp"
#include "tools/support/buffer.hpp"

namespace venturi::differential {

/// The outputs of a rank's reductions, hashed, in the order of turns and operations.
using Digests = std::vector<u64>;

class Arena {
 public:
  /// `hosts` is by rank, as in docs/numerics.md.
  Arena(MemorySpace space, size_t bytes, int rank, std::vector<u64> hosts);

  [[nodiscard]] u8* at(const Region& region) const { return memory_.data() + region.offset; }

  /// Writes the inputs, and a filler everywhere else.
  void fill(const Program& program, int turn);

  /// Describes the first wrong byte, or returns nothing, and appends to `digests`. A reduction must
  /// give what it gave in `stock`, or for floats the reference's bits. Without `stock` it is right.
  std::string check(const Program& program, int turn, const Digests* stock, Digests& digests);

 private:
  [[nodiscard]] support::Bytes reduced(const Operation& operation, int turn) const;
  void expect_output(const Operation& operation, int turn);
  void expect(const Region& region, std::span<const u8> period, size_t start = 0);
  [[nodiscard]] std::string compare(const Region& region, const std::string& name) const;
  [[nodiscard]] std::string check_reduction(const Operation& operation, int turn,
                                            const Digests* stock, Digests& digests);

  MemorySpace space_;
  support::Buffer memory_;
  int rank_;
  std::vector<u64> hosts_;
  support::Bytes expected_;
  support::Bytes actual_;
};

}  // namespace venturi::differential
