#include "comm/hand_over.hpp"

#include <algorithm>

namespace venturi {

u64 message_bytes(const Operation& operation) {
  return operation.peer == every_rank ? std::max(operation.input.bytes, operation.output.bytes)
                                      : operation.input.bytes;
}

std::optional<HandOver> HandOverPolicy::reason_for(OperationKind kind, u64 message_bytes) const {
  if (keeps_reductions && is_reduction(kind)) return std::nullopt;
  if (everything) return everything;
  // The rest is sends and receives to NCCL. It has one hop here too, and ranks differ in its size.
  if (!is_point_to_point(kind) && message_bytes < below_bytes) return HandOver::small;
  return std::nullopt;
}

}  // namespace venturi
