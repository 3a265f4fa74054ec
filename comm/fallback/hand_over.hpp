// Which operations go to NCCL uncompressed, and why. Their ranks all decide alike.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "base/verdict.hpp"
#include "pipeline/plan/operation.hpp"

namespace venturi {

/// The values are those of venturiHandOver_t.
enum class HandOver : u8 { small, nvlink, many_ranks, captured, slower, rdma };
inline constexpr size_t hand_over_reasons = 6;

struct HandOverPolicy {
  std::optional<HandOver> everything;
  Verdict verdict;
  bool keeps_reductions = false;  ///< The `deterministic` option, which overrides both.

  /// For an operation that our own executor could run.
  [[nodiscard]] std::optional<HandOver> reason_for(OperationKind kind, u64 message_bytes) const;

  [[nodiscard]] bool takes_nothing() const { return everything && !keeps_reductions; }
};

/// Any thread may read it.
struct HandOverCount {
  std::atomic<u64> operations = 0;
  std::atomic<u64> bytes = 0;
};

using HandOverCounts = std::array<HandOverCount, hand_over_reasons>;

/// The larger of an operation's buffers on this rank. Of transfers between two, only sends count.
u64 message_bytes(const Operation& operation);

}  // namespace venturi
