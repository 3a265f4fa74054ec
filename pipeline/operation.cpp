#include "pipeline/operation.hpp"

#include <array>

#include "base/error.hpp"

namespace venturi {

std::string describe(const Signature& signature) {
  constexpr std::array<std::string_view, 4> kind_names = {"send", "receive", "copy", "allreduce"};
  const std::string op =
      signature.kind == OperationKind::allreduce ? concat(" (", name_of(signature.op), ")") : "";
  return concat(kind_names.at(static_cast<size_t>(signature.kind)), op, " of ", signature.count,
                ' ', name_of(signature.type), " elements (", signature.bytes(), " bytes)");
}

std::string describe_mismatch(int rank, const Signature& ours, int peer, const Signature& theirs) {
  return concat("rank ", rank, "'s ", describe(ours), " does not match rank ", peer, "'s ",
                describe(theirs));
}

}  // namespace venturi
