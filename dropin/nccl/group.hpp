// Our part of a thread's NCCL group. NCCL has the group too, and in it the calls that we forward.
#pragma once

#include <functional>

#include "comm/calls/group.hpp"
#include "dropin/nccl/creation.hpp"

namespace venturi::dropin {

class NcclGroup : private Group {
 public:
  using StockCall = std::function<ncclResult_t()>;

  /// The calling thread's.
  static NcclGroup& current();

  using Group::start;

  /// `end_stock` ends NCCL's group. Unless `runs`, it is only simulated, with our calls too.
  ncclResult_t end(const StockCall& end_stock, bool runs);

  // Outside a group, these take effect at once.

  /// Runs a call, or has `forward` give it to NCCL. See Wrapper::decide() for `configured`.
  /// `keep` makes a copy of `forward` that lasts until the group ends.
  ncclResult_t submit(ncclComm_t handle, Request request, bool configured, const StockCall& forward,
                      const std::function<StockCall()>& keep);

  /// For a call on a stream that only NCCL knows.
  ncclResult_t pass_on(ncclComm_t handle, CUstream_st* stream, const StockCall& forward);

  /// After NCCL was asked for them, with `result`.
  ncclResult_t add(std::vector<Creation> creations, ncclResult_t result);

 private:
  /// A communicator that the group has calls on, and what stands beside it. Either can be null.
  struct Member {
    ncclComm_t handle;
    std::shared_ptr<Wrapper> wrapper;
    std::shared_ptr<Communicator> communicator;
    bool forwards = false;
  };

  /// Runs `step`, and turns what it throws into a result. Outside a group it then forgets the
  /// calls.
  template <class Step>
  ncclResult_t attempt(const Step& step);

  Member& member_of(ncclComm_t handle);
  void take(const Member& member, const Request& request);
  ncclResult_t take_transfers(Member& member, const Request& request);
  ncclResult_t give(Member& member, CUstream_st* stream, const StockCall& forward);
  /// After a refusal NCCL runs no call of the group, and so do we.
  ncclResult_t noted(ncclResult_t result);

  /// `launch` has NCCL launch what was forwarded.
  ncclResult_t run(const StockCall& launch);
  std::function<void()> run_beside(const std::function<bool()>& launch);
  void defer(std::function<void()> join) const;

  // The vectors keep their memory, so that a forwarded call allocates none.
  std::vector<Member> members_;
  std::vector<std::pair<ncclComm_t, CUstream_st*>> forwarded_;  ///< Beside a communicator of ours.
  std::vector<StockCall> withheld_;                             ///< The same as calls to NCCL.
  std::vector<Creation> creations_;
  std::optional<Observer::Work> observed_;
};

}  // namespace venturi::dropin
