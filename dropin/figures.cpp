#include "dropin/figures.hpp"

namespace venturi::dropin {
namespace {

/// Calls `combine` with each pair of two structs that are made of counters.
template <class Counters, class Combine>
void zip(Counters& to, const Counters& from, Combine combine) {
  for (size_t i = 0; i < sizeof(Counters) / sizeof(Counter); ++i)
    (reinterpret_cast<Counter*>(&to)[i].*combine)(reinterpret_cast<const Counter*>(&from)[i]);
}

}  // namespace

Count OperationFigures::total() const {
  Count all;
  for (const Count& count : outcomes) zip(all, count, &Counter::operator+=);
  return all;
}

void Figures::add(const Figures& other) {
  zip(sums, other.sums, &Counter::operator+=);
  zip(peaks, other.peaks, &Counter::raise_to);
}

OperationFigures Figures::total() const {
  OperationFigures all;
  for (const OperationFigures& each : sums.operations) zip(all, each, &Counter::operator+=);
  return all;
}

}  // namespace venturi::dropin
