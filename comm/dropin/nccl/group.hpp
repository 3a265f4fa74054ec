// Our part of a thread's NCCL group. NCCL has the group too, and in it the calls that we forward.
#pragma once

#include <functional>
#include <set>

#include "comm/dropin/nccl/creation.hpp"
#include "comm/group_run.hpp"

namespace venturi::dropin {

class NcclGroup {
 public:
  using StockCall = std::function<ncclResult_t()>;

  /// The calling thread's.
  static NcclGroup& current();

  void start() { ++depth_; }

  /// `end_stock` ends NCCL's group. Unless `runs`, it is only simulated, with our calls too.
  ncclResult_t end(const StockCall& end_stock, bool runs);

  // Outside a group, these take effect at once.

  /// Runs a call, or has `forward` give it to NCCL. See Companion::decide() for `configured`.
  ncclResult_t submit(ncclComm_t handle, Request request, bool configured,
                      const StockCall& forward);

  /// For a call on a stream that only NCCL knows.
  ncclResult_t pass_on(ncclComm_t handle, CUstream_st* stream, const StockCall& forward);

  /// After NCCL was asked for them, with `result`.
  ncclResult_t add(std::vector<Creation> creations, ncclResult_t result);

 private:
  struct Contents {
    GroupOperations operations;
    std::vector<StockCall> withheld;  ///< The same as calls to NCCL.
    ForwardedWork forwarded;
    bool forwards = false;
    std::set<std::shared_ptr<Companion>> members;
    std::set<std::shared_ptr<Companion>> forwarded_on;
    std::vector<Creation> creations;
    ncclResult_t refusal = ncclSuccess;  ///< Of any call. NCCL then runs none, and so do we.
  };

  /// What stands beside a call's communicator. Either can be null.
  struct Target {
    std::shared_ptr<Companion> companion;
    std::shared_ptr<Communicator> communicator;
  };

  [[nodiscard]] Target target_of(ncclComm_t handle) const;
  void take(const Target& target, const Request& request);
  ncclResult_t take_transfers(const Target& target, const Request& request);
  ncclResult_t give(const Target& target, CUstream_st* stream, const StockCall& forward);
  ncclResult_t noted(ncclResult_t result);

  /// `launch` has NCCL launch what was forwarded.
  static ncclResult_t run(Contents contents, const StockCall& launch);

  int depth_ = 0;
  Contents contents_;
};

}  // namespace venturi::dropin
