// One rank's end of a communicator.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "comm/calls/operators.hpp"
#include "comm/calls/pinning.hpp"
#include "comm/setup.hpp"

namespace venturi {

using engine::Progress;

/// A communicator's operations in a group, by who runs them.
struct DividedWork {
  Batch own;
  std::vector<Operation> handed_over;
  std::vector<HandOver> reasons;      ///< For each of those.
  std::vector<CUstream_st*> streams;  ///< Of both, and of the program's own calls to NCCL.
  std::vector<ByteRange> pageable;    ///< Buffers that kernels will use, and so must be pinned.
};

class Communicator {
 public:
  /// Collective. Whatever goes wrong on one rank, bad options included, throws on all.
  Communicator(const MakeOrigin& make_origin, const std::function<Options()>& read_options);

  // Any thread may call these at any time.

  [[nodiscard]] u64 id() const { return facts_.id; }
  [[nodiscard]] int rank() const { return facts_.geometry.rank; }
  [[nodiscard]] int ranks() const { return facts_.geometry.ranks; }
  [[nodiscard]] size_t host() const { return facts_.topology.host_of(rank()); }
  [[nodiscard]] u64 island() const { return facts_.topology.path_of(rank()); }
  [[nodiscard]] int device() const { return facts_.device; }
  [[nodiscard]] const char* link_name() const { return facts_.link_name; }
  [[nodiscard]] const std::string& why_its_links() const { return facts_.reason; }
  [[nodiscard]] size_t staging_bytes() const { return facts_.staging_bytes; }
  [[nodiscard]] size_t chunk_bytes() const { return facts_.geometry.chunk_bytes; }
  [[nodiscard]] const Options& options() const { return facts_.options; }
  [[nodiscard]] bool is_on_mpi() const { return link_name() == name_of(LinkKind::mpi); }
  [[nodiscard]] const HandOverCounts& handed_over() const { return handed_over_; }
  [[nodiscard]] Operators& operators() { return operators_; }
  [[nodiscard]] const Operators& operators() const { return operators_; }
  [[nodiscard]] Traffic traffic() const;

  /// What it has sent so far was a trial's, and is not counted.
  void forget_traffic();

  /// Whether all its kernels are over, and no call is running.
  [[nodiscard]] bool is_idle();

  [[nodiscard]] const HandOverPolicy& hand_over_policy() const { return facts_.hand_over; }
  [[nodiscard]] size_t small_bytes() const { return facts_.small_bytes; }
  [[nodiscard]] const std::optional<Finding>& finding() const { return facts_.finding; }
  [[nodiscard]] const Shortfall& shortfall() const { return facts_.shortfall; }
  [[nodiscard]] bool has_ring_to(int peer) const;
  [[nodiscard]] bool is_host_paced() const { return facts_.geometry.has_frames_apart; }

  // For a process that exits.
  void drain();              ///< Sends what is left.
  void rest(bool for_good);  ///< See Transport.

  /// Makes running and later operations fail.
  void request_abort();

  /// What made the communicator unusable. Asking counts as having been told.
  std::optional<Error> failure();

  void set_last_error(const std::string& message);
  [[nodiscard]] std::string last_error() const;

  /// Held while a group starts or runs.
  [[nodiscard]] std::unique_lock<std::mutex> lock() { return std::unique_lock(run_mutex_); }

  // These need that lock.

  /// Throws if the operations can run neither way.
  DividedWork divide(std::span<const Operation> operations);

  void hand_over(const DividedWork& work);

  /// Collective, on the mpi link.
  std::optional<Origin> split_mpi(int color, int key);

  /// The executor of our own work if a kernel runs it. Otherwise begin() and poll() do.
  [[nodiscard]] engine::ResidentExecutor* resident() const { return engines_.resident.get(); }

  void begin(Batch batch);

  /// Throws if an operation was refused, once the others are done, or if the communicator failed.
  Progress poll();

  /// Waits for the streams, and throws if the communicator failed meanwhile.
  void await(std::vector<CUstream_st*> streams);

  void start_timeline();

  /// Waits for the kernels. The spans are in the order of their beginnings.
  std::vector<Span> stop_timeline();

  /// Sends what is left, and tells the peers that this rank has gone. No kernel may be running.
  void depart();

  /// Waits for the kernels and frees everything. Throws a failure that nobody has been told of.
  void close();

 private:
  explicit Communicator(Setup setup);

  void follow(const std::optional<Finding>& finding);
  /// A trial's sizes are those at which a tensor gains, and a delta gains at smaller ones.
  void take_more_for_history();
  /// Frees the trial's memory, and the staging if that has no use.
  void free_after_trial();
  void throw_if_unusable();
  [[nodiscard]] bool kernels_are_over() const;
  void await_kernels();
  void stop_nccl();
  [[nodiscard]] std::optional<HandOver> reason_to_hand_over(const Operation& operation,
                                                            bool capturing) const;
  [[nodiscard]] bool uses_history(std::span<const Operation> operations) const;
  /// Records the exception being handled as the failure, stops the executor, and throws it again.
  [[noreturn]] void fail();

  Facts facts_;
  std::optional<u64> least_bytes_for_history_;  ///< See Setup.
  HandOverCounts handed_over_;
  Operators operators_;
  std::atomic<bool> abort_requested_ = false;
  std::mutex run_mutex_;

  /// Guards the members below, and is never held for long. Either lock is enough to use the
  /// engines.
  mutable std::mutex state_mutex_;
  Engines engines_;
  Traffic trial_traffic_;
  std::optional<Error> failure_;
  std::string last_error_;
};

/// Waits for its operations, and throws a failure of theirs that nobody has been told of.
void close_communicator(const std::shared_ptr<Communicator>& communicator);

/// Ends its operations, and returns within 2 s.
void abort_communicator(const std::shared_ptr<Communicator>& communicator);

}  // namespace venturi
