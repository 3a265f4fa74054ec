// How a test learns what the drop-ins did with its calls.
#pragma once

#include "dropin/tally.hpp"

namespace venturi::test {

using dropin::Outcome;

/// How many of the calls in `step` had this outcome.
template <class Step>
u64 calls_with(Outcome outcome, const Step& step) {
  const u64 before = dropin::own_figures().total().of(outcome).calls;
  step();
  return dropin::own_figures().total().of(outcome).calls - before;
}

}  // namespace venturi::test
