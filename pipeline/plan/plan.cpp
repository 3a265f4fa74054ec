#include "pipeline/plan/plan.hpp"

#include <algorithm>

namespace venturi {

bool Stage::forwards() const {
  return !reduces() && base_use != codec::BaseUse::digests && sources.front().is_ring() &&
         std::ranges::any_of(sinks, &Port::is_ring);
}

bool Plan::claim_rings(const Lanes& added) {
  bool taken = false;
  for (const auto& [lane, stages] : added) {
    if (!lane.is_collective()) continue;
    for (const Stage& stage : stages) {
      for (const bool source : {true, false}) {
        for (const Port& port : source ? stage.sources : stage.sinks) {
          if (!port.is_ring()) continue;
          taken = owners_.try_emplace({port.ring, source}, lane).first->second != lane || taken;
        }
      }
    }
  }
  return taken;
}

void Plan::add_operation(Lanes added) {
  // Most groups have one operation, which needs no claims.
  if (operations_ == 1) claim_rings(lanes_);
  if (operations_ > 0 && claim_rings(added)) {
    fence_ = tasks_;
    owners_.clear();
    claim_rings(added);
  }
  for (auto& [lane, stages] : added) {
    if (lane.is_collective()) ++tasks_;
    for (Stage& stage : stages) {
      stage.operation = operations_;
      stage.fence = lane.is_collective() ? fence_ : 0;
    }
  }
  lanes_.merge(added);
  for (auto& [lane, stages] : added) std::ranges::move(stages, std::back_inserter(lanes_[lane]));
  ++operations_;
}

}  // namespace venturi
