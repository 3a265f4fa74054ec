// What stands beside one of the program's NCCL communicators: ours, or the reason for having none.
#pragma once

#include <condition_variable>
#include <map>

#include "comm/dropin/common.hpp"
#include "comm/dropin/nccl/stock.hpp"
#include "comm/requests.hpp"

namespace venturi::dropin {

/// Any thread may use it. It is *preparing* until our communicator is made or done without.
class Companion : public std::enable_shared_from_this<Companion> {
 public:
  /// Null for a handle that did not come through us.
  static std::shared_ptr<Companion> find(ncclComm_t handle);

  /// Where NCCL puts the handle. A non-blocking split does that later, from another thread.
  [[nodiscard]] ncclComm_t* slot() { return &handle_; }
  [[nodiscard]] ncclComm_t handle() const;

  /// Lets find() have it. It needs its handle.
  void enlist();
  void delist();

  /// Collective, once NCCL's communicator is ready. After an error that all ranks
  /// learn of, calls are forwarded.
  void prepare() noexcept;
  void do_without(Outcome why);

  /// The program is told that a parent is in progress while a child is preparing.
  void add_child(const std::shared_ptr<Companion>& child);
  void remove_child(const std::shared_ptr<Companion>& child);

  /// NCCL's own asynchronous state, or an error once the program has aborted.
  [[nodiscard]] ncclResult_t stock_state() const;
  [[nodiscard]] bool is_aborted() const { return lease_->has_ended(); }

  /// The same with ours. It never blocks.
  ncclResult_t state();

  struct Decision {
    Outcome outcome;
    u64 bytes;
    std::shared_ptr<Communicator> communicator;  ///< If it is compressed.
  };

  /// The same on all ranks of the call. For a call that we run, it makes the operator ours.
  Decision decide(Request& request);

  void add_operator(ncclRedOp_t theirs, const void* factor, ncclDataType_t type, bool late);
  void remove_operator(ncclRedOp_t theirs);

  /// Unless `waits`, state() is in progress until our operations are over.
  void finalize(bool waits);

  void await_preparation();

  /// Waits for our operations and frees ours. NCCL's communicator is not touched again.
  void close();

  /// Tells our kernels to end, and gives up ours, which the caller is to abort. Unless the program
  /// `keeps` NCCL's communicator, that is not touched again.
  std::shared_ptr<Communicator> stop(bool keeps);

 private:
  static void rest_at_exit();
  void settle(std::shared_ptr<Communicator> made, Outcome why_none);
  [[nodiscard]] std::optional<Outcome> reason_to_forward(const Request& request, u64 bytes) const;
  void await_operations();

  ncclComm_t handle_ = nullptr;
  const std::shared_ptr<NcclLease> lease_ = std::make_shared<NcclLease>();

  std::mutex mutex_;  ///< Guards the members below, and is never held for long.
  std::condition_variable prepared_;
  bool preparing_ = true;
  bool finalizing_ = false;
  bool deterministic_ = false;
  int ranks_ = 1;
  std::shared_ptr<Communicator> communicator_;
  std::optional<Error> failure_;  ///< After which not even NCCL can be used.
  Outcome why_none_ = Outcome::no_link;
  TrafficMeter meter_;
  std::map<int, int> operators_;  ///< Ours, by NCCL's.
  std::vector<std::shared_ptr<Companion>> children_;
};

}  // namespace venturi::dropin
