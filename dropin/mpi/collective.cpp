#include "dropin/mpi/collective.hpp"

#include "comm/calls/group.hpp"
#include "comm/calls/requests.hpp"
#include "comm/routing/tuning.hpp"
#include "dropin/mpi/choice.hpp"
#include "dropin/mpi/messages/away.hpp"
#include "dropin/mpi/observer.hpp"
#include "dropin/mpi/wrapper.hpp"
#include "pipeline/transport/mpi/mpi.hpp"

namespace venturi::dropin {
namespace {

using enum OperationKind;

class Collective {
 public:
  /// The `wrapper` is null unless it is known.
  Collective(const MpiCall& call, MpiWrapper* wrapper) : call_(call), wrapper_(wrapper) {
    if (wrapper != nullptr) {
      rank_ = wrapper->rank;
      ranks_ = static_cast<int>(wrapper->ranks.size());
    } else {
      int between_groups = 0;
      check_handled(PMPI_Comm_test_inter(call.comm, &between_groups));
      between_groups_ = between_groups != 0;
      PMPI_Comm_rank(call.comm, &rank_);
      (between_groups_ ? PMPI_Comm_remote_size : PMPI_Comm_size)(call.comm, &ranks_);
    }
    is_root_ = has_root(call.kind) && call.root == (between_groups_ ? MPI_ROOT : rank_);
    if (between_groups_ && call.root == MPI_PROC_NULL) return;
    const bool sends = call.kind != broadcast && !(between_groups_ && is_root_);
    const bool receives = call.kind != reduce || is_root_;
    const bool has_blocks = call.kind == allgather || call.kind == alltoall;
    call_.send.blocks = call.kind == alltoall ? ranks_ : sends ? 1 : 0;
    call_.receive.blocks = has_blocks ? ranks_ : receives ? 1 : 0;
  }

  /// Otherwise MPI has an error for it, or this rank has no part in it.
  [[nodiscard]] bool is_valid() const {
    return call_.send.is_valid() && call_.receive.is_valid() &&
           (is_root_ || (call_.root >= 0 && call_.root < ranks_)) &&
           (call_.receive.is_used() || (call_.receive.blocks == 0 && call_.send.is_used()));
  }

  int run(const StockCollective& stock) {
    const u64 bytes = main_buffer().block_bytes() * static_cast<u64>(main_buffer().blocks);
    const Outcome outcome = choose(bytes);
    own_figures().count(Library::mpi, call_.kind, outcome, bytes);
    if (outcome == Outcome::compressed) {
      compress();
      return MPI_SUCCESS;
    }
    return outcome == Outcome::observed && bytes >= least_observed_bytes ? observe(stock, bytes)
                                                                         : forward(stock);
  }

 private:
  int forward(const StockCollective& stock) const {
    if (!may_need_host_copies())
      return stock(call_.send.start, const_cast<void*>(call_.receive.start));
    return forward_by_host_copies(stock);
  }

  [[gnu::noinline]] int observe(const StockCollective& stock, u64 bytes) const {
    const u64 begin_ns = host_clock_ns();
    const int result = forward(stock);
    if (result == MPI_SUCCESS) observe_call(call_.kind, main_buffer(), bytes, begin_ns);
    return result;
  }

  [[gnu::noinline]] int forward_by_host_copies(const StockCollective& stock) const {
    const HostCopy input(call_.send);
    const HostCopy output(call_.receive);
    const int result = stock(input.start(), output.start());
    if (call_.kind != broadcast || !is_root_) output.write_back();
    return result;
  }

  [[nodiscard]] const MpiBuffer& main_buffer() const {
    return call_.receive.is_used() ? call_.receive : call_.send;
  }

  /// MPIs differ in which of these they refuse, and in what they make of the others.
  [[nodiscard]] bool has_odd_buffers() const {
    if (main_buffer().start == nullptr) return true;
    if (!call_.send.is_used()) return call_.kind == alltoall;
    const std::span<u8> input = call_.send.extent();
    const std::span<u8> output = call_.receive.extent();
    return call_.send.start == nullptr || call_.send.type != main_buffer().type ||
           call_.send.count != main_buffer().count ||
           overlap(input.data(), input.size(), output.data(), output.size());
  }

  /// Empty if this rank cannot serve the call.
  [[nodiscard]] std::optional<ElementType> served_type() const {
    if (has_odd_buffers()) return std::nullopt;
    if (!is_reduction(call_.kind)) return element_type_of(main_buffer().type);
    return reduced_type_of(main_buffer().type, call_.op);
  }

  /// Only what all ranks know decides before the vote.
  Outcome choose(u64 bytes) {
    if (between_groups_) return Outcome::unserved;
    if (ranks_ == 1) return Outcome::one_rank;
    if (only_observes()) return Outcome::observed;
    if (wrapper_ == nullptr) wrapper_ = wrapper_of(call_.comm);
    if (wrapper_ == nullptr) return Outcome::unserved;
    const Circumstances& circumstances = wrapper_->circumstances;
    const bool is_large = bytes >= tuning::hand_over_between_hosts ||
                          (bytes > 0 && circumstances.must_run(call_.kind));
    const Outcome best =
        wrapper_->has_failed ? Outcome::no_link : circumstances.best_outcome(call_.kind);
    if (best != Outcome::compressed) return is_large ? best : Outcome::small;
    const bool is_wanted =
        is_large && circumstances.best_outcome(call_.kind, judged(bytes)) == Outcome::compressed;
    if (bytes == 0 || (!is_wanted && !sizes_may_differ())) return Outcome::small;
    VoteThrottle& throttle = wrapper_->throttles[call_.kind];
    if (circumstances.may_skip_votes(call_.kind) && throttle.skips())
      return is_wanted ? Outcome::unasked : Outcome::small;
    const Outcome outcome = all_will_vote(is_wanted) ? vote(bytes, is_wanted) : Outcome::small;
    throttle.note(outcome == Outcome::compressed);
    return outcome;
  }

  /// The size that the verdict is asked about.
  [[nodiscard]] u64 judged(u64 bytes) const {
    return call_.kind == alltoall ? bytes / static_cast<u64>(ranks_) : bytes;
  }

  /// The standard wants one size on all ranks. But Open MPI lets a rank offer more room than it
  /// needs in a broadcast, and in an all-gather of two, so there its size tells it nothing.
  [[nodiscard]] bool sizes_may_differ() const {
    return call_.kind == broadcast || (call_.kind == allgather && ranks_ == 2);
  }

  [[nodiscard]] bool all_will_vote(bool is_large) const {
    if (call_.kind != broadcast) return true;
    // Unlike a vote, this does not make the root of a small broadcast wait for the others.
    u8 of_root = is_large ? 1 : 0;
    check_handled(PMPI_Bcast(&of_root, 1, MPI_BYTE, call_.root, call_.comm));
    return of_root != 0;
  }

  [[gnu::noinline]] Outcome vote(u64 bytes, bool is_large) {
    const int send_device = call_.send.location().device;
    const int receive_device = call_.receive.location().device;
    device_ = std::max(send_device, receive_device);
    const int bound = wrapper_->communicator ? wrapper_->communicator->device() : no_device;
    const int device = std::max(device_, bound);
    const bool one_gpu =
        std::ranges::all_of(std::array{send_device, receive_device, bound},
                            [&](int other) { return other == no_device || other == device; });
    const std::optional<ElementType> type = served_type();
    type_ = type.value_or(ElementType{});
    const u64 form =
        static_cast<u64>(call_.root) << 16 | static_cast<u64>(op()) << 8 | static_cast<u64>(type_);
    const Vote all = Vote{.refuses = !is_large || !type || !one_gpu ? 1U : 0U,
                          .on_device = device_ != no_device ? 1U : 0U,
                          .needs_creation = !wrapper_->communicator || device != bound ? 1U : 0U,
                          .bytes = Vote::Shared(bytes),
                          .form = Vote::Shared(form)}
                         .merged(call_.comm);
    if (!all.is_unanimous()) return is_large ? Outcome::unserved : Outcome::small;
    const Circumstances& circumstances = wrapper_->circumstances;
    const bool on_device = all.on_device != 0;
    bool is_created = all.needs_creation == 0;
    if (circumstances.outcome(call_.kind, on_device) == Outcome::compressed &&
        !circumstances.verdict(on_device) && !circumstances.must_run(call_.kind) &&
        wrapper_->find_verdict(call_.comm, on_device, device_, device)) {
      is_created = true;
    }
    if (wrapper_->has_failed) return Outcome::no_link;
    const Outcome outcome = circumstances.outcome(call_.kind, on_device, judged(bytes));
    if (outcome != Outcome::compressed) return outcome;
    if (!is_created) wrapper_->create(call_.comm, device);
    return wrapper_->has_failed ? Outcome::no_link : Outcome::compressed;
  }

  [[nodiscard]] ReduceOp op() const { return reduce_op_of(call_.op).value_or(ReduceOp{}); }

  [[gnu::noinline]] void compress() {
    const u64 block = main_buffer().block_bytes();
    auto* const output = static_cast<u8*>(const_cast<void*>(call_.receive.start));
    const u64 own_block = call_.kind == allgather ? block * static_cast<u64>(rank_) : 0;
    // Like a copy to the host, it follows the default stream's work.
    const Request request{.kind = call_.kind,
                          .input = call_.send.is_used() ? call_.send.start : output + own_block,
                          .output = output,
                          .count = block / element_bytes(type_),
                          .type = static_cast<int>(type_),
                          .op = static_cast<int>(op()),
                          .rank = call_.root,
                          .stream = device_ != no_device ? nullptr : wrapper_->idle_stream.get()};
    const std::shared_ptr<Communicator>& communicator = wrapper_->communicator;
    run_group({{communicator, {make_operation(*communicator, request)}}});
    wrapper_->meter->update(*communicator);
  }

  MpiCall call_;
  bool between_groups_ = false;
  bool is_root_ = false;
  int rank_ = 0;
  int ranks_ = 0;           ///< Between groups, those of the other.
  int device_ = no_device;  ///< That of this call's buffers.
  ElementType type_{};
  MpiWrapper* wrapper_;
};

}  // namespace

// What an error handler or an operator of the program's throws passes through, as it does in MPI.
[[gnu::flatten]] int run_collective(const MpiCall& call, const StockCollective& stock) {
  try {
    const messages::Away away;
    MpiWrapper* const known = known_wrapper_of(call.comm);
    if (known != nullptr ||
        (mpi_is_running() && call.comm != MPI_COMM_NULL && call.comm != MPI_Comm{})) {
      if (Collective collective(call, known); collective.is_valid()) return collective.run(stock);
    }
  } catch (const HandledError& error) {
    return error.code;
  } catch (const Error& error) {
    say_once(LogLevel::warn, error.what());
    PMPI_Comm_call_errhandler(call.comm, MPI_ERR_OTHER);
    return MPI_ERR_OTHER;
  } catch (const std::bad_alloc&) {
    PMPI_Comm_call_errhandler(call.comm, MPI_ERR_NO_MEM);
    return MPI_ERR_NO_MEM;
  }
  own_figures().count(Library::mpi, call.kind, Outcome::unserved, 0);
  return stock(call.send.start, const_cast<void*>(call.receive.start));
}

}  // namespace venturi::dropin
