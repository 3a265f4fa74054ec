// One rank's buffers for a call, from its inputs to the comparison with the reference.
#pragma once

#include "tests/ranks/seat.hpp"

namespace venturi::test {

using support::Call;
using support::Pattern;

std::vector<Pattern> all_patterns();

/// Of a delta: what rank `odd_rank` has. All others have the right one, apart from their output.
enum class BaseKind : u8 { right, in_output, stale, missing };

struct Manner {
  u64 seed = 0;
  bool in_place = false;    ///< If the operation can be.
  size_t misalignment = 0;  ///< In elements.
  bool late_factor = false;
  /// Small whole numbers, on which neither the order of a sum nor its roundings have any effect.
  bool summable = false;
  BaseKind base = BaseKind::right;
  int odd_rank = 0;
};

class Trial {
 public:
  Trial(const Seat& seat, Call call, const Manner& manner = {});

  [[nodiscard]] const Call& call() const { return call_; }
  [[nodiscard]] support::Buffers buffers(CUstream_st* stream = nullptr) const;

  /// Also that the input and the guards are as they were.
  void check() const;

 private:
  [[nodiscard]] BaseKind base_kind() const;
  [[nodiscard]] std::vector<Bytes> earlier_inputs() const;

  const Seat& seat_;
  Call call_;
  Manner manner_;
  support::Layout layout_;
  std::vector<Bytes> inputs_;
  Bytes first_contents_;
  Bytes earlier_input_;
  Bytes earlier_output_;
  Guarded sent_base_;
  Guarded base_;
  Guarded input_;
  Guarded separate_output_;
  Buffer factor_;
};

}  // namespace venturi::test
