// Scripts that NCCL completes: patterns that programs use, which are then shuffled.
#pragma once

#include "tests/differential/nccl_builder.hpp"

namespace venturi::differential {

/// What a script may use.
struct Scope {
  std::vector<int> comms;
  std::vector<int> streams;
  bool captured = false;  ///< It may have only calls and groups.
};

/// A few patterns, regrouped, reordered and moved between streams on each rank.
Script mixed_script(Builder& builder, const Scope& scope);

/// Hundreds or thousands of operations in one group, which can block its caller.
Script huge_group(Builder& builder, int comm);

/// Makes random changes, and keeps those with which the model completes the script.
void perturb(Builder& builder, const Scope& scope, Script& script);

}  // namespace venturi::differential
