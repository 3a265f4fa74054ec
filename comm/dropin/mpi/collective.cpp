#include "comm/dropin/mpi/collective.hpp"

#include "comm/dropin/mpi/choice.hpp"
#include "comm/dropin/mpi/companion.hpp"
#include "comm/group_run.hpp"
#include "comm/requests.hpp"
#include "comm/survey.hpp"
#include "comm/tuning.hpp"
#include "pipeline/links/interface.hpp"
#include "pipeline/links/mpi.hpp"

namespace venturi::dropin {
namespace {

using enum OperationKind;

/// What does not change from call to call.
struct Setting {
  Vote vote;
  bool deterministic = false;
};

Setting read_setting() {
  Setting setting;
  const Surroundings surroundings = read_surroundings();
  setting.vote.set_host(host_of(surroundings));
  try {
    const Options options = read_options();
    const double gbps = options.link_gbps > 0 ? options.link_gbps : network_gbps(surroundings);
    setting.vote.insists = options.link == LinkKind::mpi ? 1 : 0;
    setting.vote.outruns_cpu = codec::schemes_that_outrun(gbps / 8, 0) == 0 ? 1 : 0;
    setting.deterministic = options.deterministic;
  } catch (const Error& error) {
    say_once(LogLevel::warn, concat("all calls are left to MPI: ", error.what()));
    setting.vote.refuses = 1;
  }
  return setting;
}

const Setting& setting() {
  static const Setting once = read_setting();
  return once;
}

class Collective {
 public:
  explicit Collective(const MpiCall& call) : call_(call) {
    PMPI_Comm_rank(call.comm, &rank_);
    PMPI_Comm_size(call.comm, &ranks_);
    const bool has_blocks = call.kind == allgather || call.kind == alltoall;
    call_.send.blocks = call.kind == broadcast ? 0 : call.kind == alltoall ? ranks_ : 1;
    call_.receive.blocks = has_blocks ? ranks_ : call.kind == reduce && rank_ != call.root ? 0 : 1;
  }

  [[nodiscard]] bool is_valid() const {
    return call_.send.is_valid() && call_.receive.is_valid() && call_.root >= 0 &&
           call_.root < ranks_ &&
           (call_.receive.is_used() || (call_.receive.blocks == 0 && call_.send.is_used()));
  }

  int run(const StockCollective& stock) {
    const u64 bytes = main_buffer().block_bytes() * static_cast<u64>(main_buffer().blocks);
    const Outcome outcome = choose(bytes);
    tally().count(outcome, bytes);
    if (outcome == Outcome::compressed) {
      compress();
      return MPI_SUCCESS;
    }
    const HostCopy input(call_.send);
    const HostCopy output(call_.receive);
    const int result = stock(input.start(), output.start());
    if (call_.kind != broadcast || rank_ != call_.root) output.write_back();
    return result;
  }

 private:
  /// It has the same size on every rank.
  [[nodiscard]] const MpiBuffer& main_buffer() const {
    return call_.receive.is_used() ? call_.receive : call_.send;
  }

  /// Empty if this rank cannot serve the call.
  [[nodiscard]] std::optional<ElementType> served_type() const {
    const bool reduces = is_reduction(call_.kind);
    const bool types_differ = call_.send.is_used() && call_.send.type != main_buffer().type;
    if (types_differ || (reduces && !reduce_op_of(call_.op))) return std::nullopt;
    if (call_.kind == alltoall && !call_.send.is_used()) return std::nullopt;
    if (call_.send.is_used() && call_.send.count != main_buffer().count) return std::nullopt;
    return element_type_of(main_buffer().type, reduces);
  }

  /// Only what all ranks know decides before the vote.
  Outcome choose(u64 bytes) {
    const bool must_run = setting().deterministic && is_reduction(call_.kind) && bytes > 0;
    if (ranks_ == 1) return Outcome::one_rank;
    if (bytes < tuning::hand_over_between_hosts && !must_run) return Outcome::small;
    companion_ = &MpiCompanion::of(call_.comm);
    if (companion_->has_failed) return Outcome::no_link;

    const int send_device = call_.send.location().device;
    const int receive_device = call_.receive.location().device;
    device_ = std::max(send_device, receive_device);
    const int bound = companion_->communicator ? companion_->communicator->device() : no_device;
    const int device = std::max(device_, bound);
    const bool one_gpu =
        std::ranges::all_of(std::array{send_device, receive_device, bound},
                            [&](int other) { return other == no_device || other == device; });
    const std::optional<ElementType> type = served_type();
    Vote vote = setting().vote;
    vote.set_type(type_ = type.value_or(ElementType{}));
    if (!type || !one_gpu) vote.refuses = 1;
    if (must_run) vote.insists = 1;
    vote.on_device = device_ != no_device ? 1 : 0;
    vote.lacks_cuda_awareness = device_ != no_device && !mpi_is_cuda_aware() ? 1 : 0;
    vote.needs_creation = !companion_->communicator || device != bound ? 1 : 0;
    vote = vote.merged(call_.comm);
    if (vote.outcome() != Outcome::compressed) return vote.outcome();
    if (vote.needs_creation != 0) companion_->create(call_.comm, device);
    return companion_->has_failed ? Outcome::no_link : Outcome::compressed;
  }

  void compress() {
    const u64 block = main_buffer().block_bytes();
    auto* const output = static_cast<u8*>(const_cast<void*>(call_.receive.start));
    const u64 own_block = call_.kind == allgather ? block * static_cast<u64>(rank_) : 0;
    // Like a copy to the host, it follows the default stream's work.
    const Request request{.kind = call_.kind,
                          .input = call_.send.is_used() ? call_.send.start : output + own_block,
                          .output = output,
                          .count = block / element_bytes(type_),
                          .type = static_cast<int>(type_),
                          .op = static_cast<int>(reduce_op_of(call_.op).value_or(ReduceOp{})),
                          .rank = call_.root,
                          .stream = device_ != no_device ? nullptr : companion_->idle_stream.get()};
    const std::shared_ptr<Communicator>& communicator = companion_->communicator;
    run_group({{communicator, {make_operation(*communicator, request)}}});
    companion_->meter.update(*communicator);
  }

  MpiCall call_;
  int rank_ = 0;
  int ranks_ = 0;
  int device_ = no_device;  ///< That of this call's buffers.
  ElementType type_{};
  MpiCompanion* companion_ = nullptr;
};

/// MPI has its own errors for the others.
bool is_intracommunicator(MPI_Comm comm) {
  int between_groups = 1;
  if (mpi_is_running() && comm != MPI_COMM_NULL && comm != MPI_Comm{})
    PMPI_Comm_test_inter(comm, &between_groups);
  return between_groups == 0;
}

}  // namespace

int run_collective(const MpiCall& call, const StockCollective& stock) noexcept {
  try {
    if (is_intracommunicator(call.comm)) {
      if (Collective collective(call); collective.is_valid()) return collective.run(stock);
    }
    tally().count(Outcome::unserved, 0);
    return stock(call.send.start, const_cast<void*>(call.receive.start));
  } catch (...) {
    say_once(LogLevel::warn, current_error().what());
    PMPI_Comm_call_errhandler(call.comm, MPI_ERR_OTHER);
    return MPI_ERR_OTHER;
  }
}

}  // namespace venturi::dropin
