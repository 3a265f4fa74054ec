// Settles in MPI_Init whether messages are offered. No later moment is common to the ranks.
#include "comm/routing/trial/buffers.hpp"
#include "comm/routing/trial/placement.hpp"
#include "dropin/common.hpp"
#include "dropin/mpi/contest.hpp"
#include "dropin/mpi/gathering.hpp"
#include "dropin/mpi/messages/api.hpp"
#include "dropin/mpi/wrapper.hpp"

namespace venturi::dropin::messages {
namespace {

/// Two ranks exchange messages in host memory.
class PairTrial final : private Stopwatch {
 public:
  PairTrial(Exchange& exchange, MPI_Comm pair, int rank)
      : exchange_(exchange),
        pair_(pair),
        rank_(rank),
        buffers_(no_device, ElementType::f32, rank) {}

  Finding run() {
    static constexpr std::array kinds = {OperationKind::send};
    const TrialPlan plan{2, kinds, 256 * kib, trial_ratio_of(ElementType::f32)};
    const double pace = find_pace(*this, plan);
    exchange_.policy().note_rate(link_gbps_at(pace, 2));
    return find_verdict(*this, plan, pace);
  }

 private:
  double time(Side side, Sample sample, OperationKind kind, u64 bytes, size_t repeats) override {
    const auto count = static_cast<MPI_Count>(bytes / (kind == OperationKind::send ? 4 : 8));
    const Message sent{{buffers_.input(sample, bytes), count, MPI_FLOAT, 1}, 1 - rank_, 0, pair_};
    const Message received = sent.in({buffers_.output(side), count, MPI_FLOAT, 1});
    most_of_both(0);
    const Deadline watch(0);
    for (size_t call = 0; call < repeats; ++call) {
      if (kind == OperationKind::send) {
        ping_pong(side, sent, received);
      } else {
        check_mpi(stock_send_and_receive(sent, received, MPI_STATUS_IGNORE), "MPI_Sendrecv");
      }
    }
    const double seconds = most_of_both(watch.elapsed_seconds());
    elapsed_ = most_of_both(clock_.elapsed_seconds());
    return seconds;
  }

  /// Of all patterns, it hides the offer and the first chunk's coding least.
  void ping_pong(Side side, const Message& sent, const Message& received) {
    const bool is_ours = side == Side::ours;
    for (const int sender : {0, 1}) {
      if (rank_ == sender) {
        check_mpi(is_ours ? exchange_.send(sent, Mode::standard, nullptr)
                          : stock_send(sent, Mode::standard),
                  "MPI_Send");
      } else {
        check_mpi(is_ours ? exchange_.receive(received, nullptr, MPI_STATUS_IGNORE)
                          : stock_receive(received, MPI_STATUS_IGNORE),
                  "MPI_Recv");
      }
    }
  }

  void compare(u64 bytes) override {
    if (most_of_both(buffers_.outputs_agree(bytes) ? 0 : 1) > 0) {
      throw TrialFailed(Status::internal_error,
                        "Venturi's trial failed: its result differs from the stock library's");
    }
    buffers_.clear_outputs(bytes);
  }

  [[nodiscard]] double elapsed() const override { return elapsed_; }

  double most_of_both(double own) const {
    check_mpi(PMPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_MAX, pair_), "MPI_Allreduce");
    return own;
  }

  Exchange& exchange_;
  MPI_Comm pair_;
  int rank_;
  TrialBuffers buffers_;
  Deadline clock_{0};
  double elapsed_ = 0;
};

Finding find_on_pair(Exchange& exchange, const Options& options, MPI_Comm pair, int remote) {
  Gathering gathering(pair);
  const TrialPlacement placement(gathering, options, no_device, mpi_release(), "messages");
  std::optional<Finding> finding = placement.recall();
  if (!finding) {
    const auto uncounted = std::make_unique<Figures>();
    exchange.count_into(*uncounted);
    exchange.contexts().add(pair, 1, {0, remote});
    try {
      finding = placement.keep(PairTrial(exchange, pair, gathering.rank()).run());
    } catch (const TrialFailed& failure) {
      say_once(LogLevel::warn, concat("messages are left to MPI: ", failure.what()));
    }
    exchange.contexts().remove(*std::shared_ptr(exchange.contexts().of(pair)));
    exchange.count_into(own_figures());
  }
  if (finding) note_finding(*finding);
  return finding.value_or(Finding{});
}

/// One pair has the link to itself, so the whole job gains no less.
Finding find_for_job(Exchange& exchange, const Options& options, const Job& job) {
  const int remote = job.first_remote_rank();
  int rank = 0;
  PMPI_Comm_rank(job.comm(), &rank);
  MPI_Comm pair = MPI_COMM_NULL;
  check_mpi(PMPI_Comm_split(job.comm(), rank == 0 || rank == remote ? 0 : MPI_UNDEFINED, 0, &pair),
            "MPI_Comm_split");
  Finding finding;
  if (pair != MPI_COMM_NULL) {
    finding = find_on_pair(exchange, options, pair, remote);
    PMPI_Comm_free(&pair);
  }
  check_mpi(PMPI_Bcast(&finding, sizeof(finding), MPI_BYTE, 0, job.comm()), "MPI_Bcast");
  return finding;
}

void run(Exchange* exchange) {
  Exchange::running = exchange;
  // What MPI still has of a freed request must stay, so the exchange does.
  at_finalize([] {
    static Exchange* ended = nullptr;
    ended = std::exchange(Exchange::running, nullptr);
    ended->close();
  });
}

/// Collective. Returns whether it has started an exchange that offers messages.
bool start_for(const Job& job, const Options& options, const Front& front) {
  const Policy hopeful(&job, options);
  reason_to_forward = hopeful.best_outcome();
  if (reason_to_forward != Outcome::compressed) return false;
  reason_to_forward = Outcome::unserved;
  const char* const bypass = front.find_bypass();
  std::array<int, 3> any = {bypass != nullptr, options.observe, front.imports_sends()};
  check_mpi(PMPI_Allreduce(MPI_IN_PLACE, any.data(), any.size(), MPI_INT, MPI_MAX, job.comm()),
            "MPI_Allreduce");
  const auto [is_bypassed, is_observed, has_sends] = any;
  if (bypass != nullptr && has_sends != 0) say_once(LogLevel::warn, bypass);
  if (is_bypassed != 0 || is_observed != 0) return false;

  auto exchange = std::make_unique<Exchange>(&job, options, front);
  Policy& policy = exchange->policy();
  const Finding finding =
      has_sends != 0 && policy.needs_trial() ? find_for_job(*exchange, options, job) : Finding{};
  policy.note_rate(finding.link_gbps);
  policy.follow(finding.verdict);
  if (const Outcome best = policy.best_outcome(); best != Outcome::compressed) {
    if (has_sends != 0) reason_to_forward = best;
    exchange->close();
    return false;
  }
  exchange->contexts().add(MPI_COMM_WORLD, 0, job.ranks_of(MPI_COMM_WORLD));
  run(exchange.release());
  return true;
}

}  // namespace

/// For the moment after venturi_MPI_start(). `front` must stay.
// NOLINTNEXTLINE(readability-identifier-naming): like the other names that are exported.
extern "C" void venturi_MPI_start_messages(const Front& front) noexcept {
  try {
    const Options options = options_or_defaults();
    const Job* const job = running_job();
    if (job != nullptr && start_for(*job, options, front)) return;
    if (options.observe) reason_to_forward = Outcome::observed;
    if (mpi_misses_gpu() && front.find_bypass() == nullptr)
      run(new Exchange(nullptr, options, front));
  } catch (...) {
    log_line(LogLevel::warn, LogLevel::warn, current_error().what());
    PMPI_Abort(MPI_COMM_WORLD, 1);  // The ranks no longer agree on which calls have been made.
  }
}

}  // namespace venturi::dropin::messages
