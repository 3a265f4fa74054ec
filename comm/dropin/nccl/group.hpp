// Our part of a thread's NCCL group. NCCL has the group too, and in it the calls that we forward.
#pragma once

#include <functional>

#include "comm/dropin/nccl/creation.hpp"
#include "comm/group_run.hpp"

namespace venturi::dropin {

class NcclGroup {
 public:
  using StockCall = std::function<ncclResult_t()>;

  /// The calling thread's.
  static NcclGroup& current();

  void start() { ++depth_; }

  /// `end_stock` ends NCCL's group. Unless `runs`, our operations are dropped.
  ncclResult_t end(const StockCall& end_stock, bool runs);

  // Outside a group, these take effect at once.

  /// Runs a call, or has `forward` give it to NCCL.
  ncclResult_t submit(ncclComm_t handle, Request request, const StockCall& forward);

  /// After NCCL was asked for them, with `result`.
  ncclResult_t add(std::vector<Creation> creations, ncclResult_t result);

 private:
  struct Contents {
    GroupOperations operations;
    std::vector<Creation> creations;
    std::vector<std::shared_ptr<Companion>> forwarded_on;
    bool forwards = false;
    ncclResult_t refusal = ncclSuccess;  ///< Of any call. NCCL then runs none, and so do we.
  };

  ncclResult_t noted(ncclResult_t result);
  static ncclResult_t run(Contents& contents, const StockCall& end_stock);

  int depth_ = 0;
  Contents contents_;
};

}  // namespace venturi::dropin
