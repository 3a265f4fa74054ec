#include "pipeline/plan/operation.hpp"

#include <array>

#include "base/error.hpp"

namespace venturi {

const char* name_of(OperationKind kind) {
  constexpr std::array names = {"send",       "receive",        "copy",      "allreduce",
                                "all-gather", "reduce-scatter", "broadcast", "reduce",
                                "all-to-all", "gather",         "scatter",   "all-to-all"};
  const auto index = static_cast<size_t>(kind);
  return index < names.size() ? names[index] : "unknown operation";
}

std::string describe(const Signature& signature) {
  if (static_cast<size_t>(signature.type) >= operation_type_count ||
      static_cast<size_t>(signature.op) >= reduce_op_names.size()) {
    return "operation, whose header is corrupt";
  }
  std::string text = name_of(signature.kind);
  if (is_reduction(signature.kind)) text += concat(" (", name_of(signature.op), ")");
  text += concat(" of ", signature.count, ' ', name_of(signature.type), " elements (",
                 signature.bytes(), " bytes)");
  if (signature.has_base) text += " as a delta";
  if (has_root(signature.kind)) text += concat(" with root ", signature.root);
  if (signature.kind == OperationKind::swap) text += concat(" for ", signature.expected, " back");
  return text;
}

std::string describe_mismatch(int rank, const Signature& ours, int peer, const Signature& theirs) {
  return concat("rank ", rank, "'s ", describe(ours), " does not match rank ", peer, "'s ",
                describe(theirs));
}

}  // namespace venturi
