#include "comm/routing/trial/finding.hpp"

#include <iomanip>

#include "base/error.hpp"

namespace venturi {

Verdict::Kind verdict_kind_of(OperationKind kind) {
  switch (kind) {
    case OperationKind::allreduce: return Verdict::allreduce;
    case OperationKind::reducescatter: return Verdict::reducescatter;
    case OperationKind::allgather: return Verdict::allgather;
    case OperationKind::broadcast: return Verdict::broadcast;
    case OperationKind::reduce: return Verdict::reduce;
    default: return Verdict::send;
  }
}

std::string Finding::describe(const std::string& indent) const {
  const char* from = source == Source::trial   ? "measured in this run"
                     : source == Source::cache ? "measured earlier"
                                               : "pinned";
  std::string text =
      concat(indent, subject.str(), ": VENTURI_VERDICT=", to_text(verdict), " (", from, ")\n");
  std::string measured;
  for (size_t kind = 0; kind < rates.size(); ++kind) {
    const Rates& of = rates.at(kind);
    if (of.bytes == 0) continue;
    measured += concat(measured.empty() ? "" : "; ", Verdict::kind_names.at(kind), ' ',
                       size_to_text(of.bytes), ' ', std::setprecision(3), of.ours, '/', of.stock);
  }
  return measured.empty() ? text : concat(text, indent, "  GB/s, ours/stock: ", measured, '\n');
}

}  // namespace venturi
