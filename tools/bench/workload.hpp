// The buffers of a communication benchmark: what goes in, and whether the right thing came out.
#pragma once

#include "tools/bench/sample.hpp"
#include "tools/bench/workbench.hpp"
#include "tools/bench/world.hpp"
#include "tools/support/buffer.hpp"
#include "tools/support/callers.hpp"

namespace venturi::bench {

/// The call of about `bytes`, in whole elements for each rank.
support::Call call_of(const Settings& settings, ElementType type, int ranks, size_t bytes);

/// Calls are numbered by their *turn*. A rank's input is the sample, repeated, and each turn takes
/// it from a little further on. That costs no copy, and the reference only moves with it.
class Workload {
 public:
  Workload(const Settings& settings, const Sample& sample, const World& world,
           const Workbench& workbench);

  /// Of each buffer.
  [[nodiscard]] size_t capacity() const { return output_.size(); }

  /// Works out what reductions must give on these islands, which are by rank. Call it first.
  void place(std::vector<u64> islands);

  /// Poisons the output, and then writes the input if it is `in_place`, and the bases of a delta.
  [[nodiscard]] support::Buffers prepare(const support::Call& call, bool in_place,
                                         u64 turn = 0) const;

  /// For a call that is neither in place nor a delta.
  [[nodiscard]] support::Buffers buffers(u64 turn) const {
    return {input_.data() + offset_of(turn), output_.data(), stream_};
  }

  /// This rank's wrong elements. Unless `exact`, a reduction need only be within rounding.
  [[nodiscard]] u64 count_wrong(const support::Call& call, bool in_place, bool exact,
                                u64 turn = 0) const;

  /// Collective. The root mean square of a float reduction's error against one in f64, over that of
  /// its values.
  [[nodiscard]] double rounding_error(const support::Call& call, bool in_place, u64 turn) const;

 private:
  /// After so many turns the inputs come round again: a prime above the calls of a run.
  static constexpr size_t inputs = 67;

  [[nodiscard]] size_t offset_of(u64 turn) const { return turn % inputs * sample_.stride(); }

  /// A piece is its input's period, repeated from this byte of it.
  [[nodiscard]] size_t phase_of(const support::Piece& piece, u64 turn) const {
    return (offset_of(turn) + piece.from_offset) % sample_.bytes.size();
  }
  [[nodiscard]] support::Bytes period_of(const support::Piece& piece, u64 turn) const;

  void write_bases(const support::Call& call, u64 turn, support::Buffers& buffers) const;

  const Sample& sample_;
  const World& world_;
  support::Call largest_;
  CUstream_st* stream_;
  support::Buffer output_;
  support::Buffer input_;
  support::Buffer bases_;  ///< That of the output, and then that of the input.
  size_t staleness_;       ///< By so many bytes this rank's bases are out of step.
  support::Reduction reduction_;
  std::vector<support::Bytes> operands_;  ///< One period of each rank's input to a reduction.
  support::Bytes reduced_;
};

}  // namespace venturi::bench
