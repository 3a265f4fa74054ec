// Whether a block that has no work keeps its SM. Each block fills one, so kernels that wait for
// their peers would leave none to the program, or to the very kernels that they wait for.
#pragma once

#include "pipeline/engine/resident/workspace.hpp"

namespace venturi::engine {

/// One for a block, in its shared memory. The first team that asks decides for all, since an SM is
/// free only once the whole block has left.
class Stay {
 public:
  /// A barrier must follow. The block that drives the lanes stays in any case.
  __device__ void open(bool drives_lanes) { state_ = drives_lanes ? granted : unasked; }

  __device__ bool is_granted(const WaitingBudget& budget) {
    u32 state = atomicCAS(&state_, unasked, asking);
    if (state == unasked) {
      state = add_relaxed(*budget.taken, 1) < budget.sms ? on_budget : refused;
      if (state == refused) give_up(budget);
      atomicExch(&state_, state);
    }
    while (state == asking) state = atomicCAS(&state_, unasked, unasked);
    return state != refused;
  }

  /// By each team as it ends. So it follows every team's question.
  __device__ void close(const WaitingBudget& budget) {
    if (atomicCAS(&state_, on_budget, granted) == on_budget) give_up(budget);
  }

 private:
  enum State : u32 { unasked, asking, refused, granted, on_budget };

  __device__ static void give_up(const WaitingBudget& budget) {
    add_relaxed(*budget.taken, ~u64{0});
  }

  u32 state_;
};

}  // namespace venturi::engine
