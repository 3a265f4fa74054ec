#include "comm/routing/trial/nccl_contest.hpp"

#include "comm/routing/tuning.hpp"

namespace venturi {

Contest contest_with(NcclRunner& nccl) {
  using enum OperationKind;
  static constexpr std::array kinds = {allreduce, reducescatter, allgather,
                                       broadcast, reduce,        send};
  return {.stock = [&nccl](auto group, size_t repeats) { nccl.run(group, repeats); },
          .type = ElementType::bf16,
          .kinds = kinds,
          .least_bytes = tuning::least_tried_bytes,
          .has_work_beside = [](OperationKind) { return false; }};
}

Contest contest_beside(NcclBootstrap& nccl) {
  Contest contest = contest_with(nccl);
  contest.has_work_beside = is_point_to_point;
  contest.beside_ours = [&nccl](std::span<const Operation> group) {
    std::vector placeholders(group.begin(), group.end());
    for (Operation& placeholder : placeholders) placeholder.signature.count = 0;
    nccl.launch(placeholders);
  };
  return contest;
}

}  // namespace venturi
