#include "comm/fallback/hand_over.hpp"

#include <algorithm>

#include "comm/routing/trial/finding.hpp"

namespace venturi {

u64 message_bytes(const Operation& operation) {
  return operation.peer == every_rank ? std::max(operation.input.bytes, operation.output.bytes)
                                      : operation.input.bytes;
}

std::optional<HandOver> HandOverPolicy::reason_for(OperationKind kind, u64 message_bytes) const {
  if (keeps_reductions && is_reduction(kind)) return std::nullopt;
  if (everything) return everything;
  const Verdict::Kind of = verdict_kind_of(kind);
  if (!verdict.ever_takes(of)) return HandOver::slower;
  // Ends of a send that differed in its size would go different ways, and get no error.
  if (is_point_to_point(kind) || verdict.takes(of, message_bytes)) return std::nullopt;
  return HandOver::small;
}

}  // namespace venturi
