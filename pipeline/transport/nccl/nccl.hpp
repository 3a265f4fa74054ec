// Our own NCCL communicator: the transport of the `nccl` link, and where operations that we do not
// compress are handed over. This header needs neither CUDA nor NCCL.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include "base/error.hpp"
#include "pipeline/plan/operation.hpp"
#include "pipeline/transport/bootstrap.hpp"
#include "pipeline/transport/nccl/round_link.hpp"

struct ncclComm;

namespace venturi {

/// What a trial needs of a communicator of NCCL's.
class NcclRunner {
 public:
  virtual ~NcclRunner() = default;

  /// Collective. Runs a group, whose operations have one stream, so many times, and waits for that.
  virtual void run(std::span<const Operation> group, size_t repeats) = 0;
};

class NcclCommunicator : public NcclRunner {
 public:
  /// Collective. Connects every pair of ranks, so that no later launch has to. The launcher
  /// borrows this communicator.
  virtual std::unique_ptr<RoundLauncher> make_launcher(Bootstrap& bootstrap,
                                                       double timeout_seconds) = 0;

  /// Collective. Has NCCL connect for collectives of up to `bytes`, which it does on first use.
  virtual void prepare_handovers(size_t bytes, double timeout_seconds) = 0;

  /// Gives operations on buffers that kernels can address to NCCL as they are, on their streams.
  virtual void hand_over(std::span<const Operation> operations) = 0;

  /// Throws NCCL's asynchronous error, if it has one.
  virtual void check() = 0;

  /// Ends NCCL's kernels. Nothing but destruction may follow.
  virtual void abort() noexcept = 0;
};

/// Why NCCL cannot be used in this process, or nothing.
std::string why_no_nccl();

/// Such as "2.28.9". Throws if NCCL cannot be used.
std::string nccl_release();

/// Collective, on the current device.
std::unique_ptr<NcclCommunicator> make_nccl_communicator(Bootstrap& bootstrap,
                                                         double timeout_seconds);

/// Runs `calls`, which may hand over on several communicators, as one NCCL group.
void group_handovers(const std::function<void()>& calls);

/// Our use of a communicator of the program's, which another thread may abort.
class NcclLease {
 public:
  /// Hold the result during a call to NCCL. Throws once the lease has ended.
  [[nodiscard]] std::unique_lock<std::mutex> use() {
    std::unique_lock lock(mutex_);
    if (ended_) throw Error(Status::invalid_usage, "the communicator was aborted");
    return lock;
  }

  void end() {
    ended_ = true;
    const std::lock_guard last_call_is_over(mutex_);
  }

  [[nodiscard]] bool has_ended() const { return ended_; }

  /// While it is set, the other ranks may be in a gather that this one has not finished.
  bool is_out_of_step = false;

 private:
  std::mutex mutex_;
  std::atomic<bool> ended_ = false;
};

/// A bootstrap over a program's own communicator. It needs no CUDA runtime.
class NcclBootstrap : public Bootstrap, public NcclRunner {
 public:
  [[nodiscard]] virtual int device() const = 0;

  /// Starts a group, and does not wait for its stream.
  virtual void launch(std::span<const Operation> group) = 0;

  /// A kernel that needs more stack than any before it waits, in its launch, for all running ones.
  /// So this has NCCL run the one that needs the most, by a send to this rank itself. Then neither
  /// a trial nor a call that we forward meets that wait while one of our kernels waits for a peer.
  virtual void reserve_stack() = 0;

  /// Collective. See NcclCommunicator::prepare_handovers().
  virtual void prepare_handovers(size_t bytes) = 0;
};

std::unique_ptr<NcclBootstrap> make_nccl_bootstrap(
    ncclComm* communicator, double timeout_seconds,
    std::shared_ptr<NcclLease> lease = std::make_shared<NcclLease>());

}  // namespace venturi
