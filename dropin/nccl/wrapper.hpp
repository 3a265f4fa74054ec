// What stands beside one of the program's NCCL communicators: ours, or the reason for having none.
#pragma once

#include <condition_variable>
#include <map>

#include "base/postponed_frees.hpp"
#include "comm/calls/requests.hpp"
#include "dropin/common.hpp"
#include "dropin/nccl/config.hpp"
#include "dropin/nccl/observer.hpp"
#include "dropin/nccl/pending_join.hpp"
#include "dropin/nccl/stock.hpp"

namespace venturi::dropin {

/// Any thread may use it. It is *preparing* until our communicator is made or done without.
class Wrapper {
 public:
  explicit Wrapper(Config config) : config_(std::move(config)) {}

  [[nodiscard]] const Config& config() const { return config_; }

  /// Where NCCL puts the handle. A non-blocking split does that later, from another thread.
  [[nodiscard]] ncclComm_t* slot() { return &handle_; }
  [[nodiscard]] ncclComm_t handle() const;

  /// Collective, once NCCL's communicator is ready. After an error that all ranks
  /// learn of, calls are forwarded.
  void prepare() noexcept;
  void do_without(Outcome why);

  /// Unless it `blocks`, the program is told that a parent is in progress while a child is
  /// preparing.
  void add_child(const std::shared_ptr<Wrapper>& child, bool blocks);
  void remove_child(const std::shared_ptr<Wrapper>& child);

  /// NCCL's own asynchronous state, or an error once the program has aborted.
  [[nodiscard]] ncclResult_t stock_state() const;
  [[nodiscard]] bool is_aborted() const { return lease_->has_ended(); }

  /// The same with ours. It never blocks.
  ncclResult_t state();

  /// Logs a failure, or a preparation that takes too long. It calls neither CUDA nor NCCL.
  void log_trouble() noexcept;

  /// Null if it has none. It brings the tally up to date.
  std::shared_ptr<Communicator> communicator();

  /// The same once it is prepared, and the last group is joined. Throws if not even NCCL can be
  /// used.
  std::shared_ptr<Communicator> await_readiness();

  struct Decision {
    Outcome outcome;
    u64 bytes;
    Observer* observer = nullptr;  ///< If the call is to be observed.
  };

  /// Once it is ready. It is the same on all ranks of the call. For a call that we run, it makes
  /// the operator ours. A call that is `configured` has settings that only NCCL knows.
  Decision decide(Request& request, bool configured);

  void defer(std::shared_ptr<PendingJoin> join);

  void add_operator(ncclRedOp_t theirs, const void* factor, ncclDataType_t type, bool late);
  void remove_operator(ncclRedOp_t theirs);

  /// Unless `waits`, state() is in progress until our operations are over.
  void finalize(bool waits);

  void await_preparation();

  /// Waits for our operations, and then sends what is left. If one has failed, it throws, and keeps
  /// holding its stream.
  void depart();

  /// NCCL's communicator is not touched again. Gives up ours, which the caller is to close.
  std::shared_ptr<Communicator> release();

  /// Tells our kernels to end, and gives up ours, which the caller is to abort. Unless the program
  /// `keeps` NCCL's communicator, that is not touched again.
  std::shared_ptr<Communicator> stop(bool keeps);

  /// Frees what its preparation could not, since another communicator's kernel might have been
  /// waiting. Call it once NCCL's communicator has ended, which waits for all kernels too.
  void free_leftovers() noexcept;

 private:
  struct Prepared {
    std::shared_ptr<Communicator> communicator;
    Outcome why_none = Outcome::no_link;
  };

  [[nodiscard]] Prepared try_to_prepare() noexcept;
  void settle(std::shared_ptr<Communicator> made, Outcome why_none);
  [[nodiscard]] std::shared_ptr<Communicator> make_communicator();
  void start_observing();
  [[nodiscard]] std::optional<Outcome> reason_to_forward(const Request& request, u64 bytes) const;
  [[nodiscard]] std::optional<Error> failure();
  bool is_joined();
  void await_operations();

  const Config config_;
  ncclComm_t handle_ = nullptr;
  const std::shared_ptr<NcclLease> lease_ = std::make_shared<NcclLease>();

  std::mutex mutex_;  ///< Guards the members below, and is never held for long.
  std::condition_variable prepared_;
  bool preparing_ = true;
  bool finalizing_ = false;
  bool deterministic_ = false;
  bool is_in_clear_ = false;  ///< We had NCCL connect without encryption, before the program did.
  int ranks_ = 1;
  std::optional<Deadline> greeting_;  ///< While it waits to hear from the other ranks.
  std::shared_ptr<PendingJoin> pending_;
  std::shared_ptr<Communicator> communicator_;
  Frees leftovers_;  ///< Of its preparation.
  int device_ = no_device;
  std::optional<Error> failure_;  ///< After which not even NCCL can be used.
  Outcome why_none_ = Outcome::no_link;
  Observer* observer_ = nullptr;
  TrafficMeter meter_;
  std::map<int, int> operators_;                       ///< Ours, by NCCL's.
  std::map<std::shared_ptr<Wrapper>, bool> children_;  ///< With whether their creation blocks.
};

}  // namespace venturi::dropin
