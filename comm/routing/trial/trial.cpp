#include "comm/routing/trial/trial.hpp"

#include <future>
#include <utility>

#include "comm/calls/group.hpp"
#include "comm/calls/requests.hpp"

namespace venturi {
namespace {

/// Aborts a communicator unless it is destroyed in time.
class Watchdog {
 public:
  Watchdog(Communicator& communicator, double seconds)
      : thread_([&communicator, seconds, released = release_.get_future()] {
          if (released.wait_for(std::chrono::duration<double>(seconds)) !=
              std::future_status::ready)
            communicator.request_abort();
        }) {}
  ~Watchdog() { release_.set_value(); }
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

 private:
  std::promise<void> release_;
  std::jthread thread_;
};

}  // namespace

Trial::Trial(Bootstrap& bootstrap, int device, Contest contest)
    : bootstrap_(bootstrap),
      device_(device),
      contest_(std::move(contest)),
      plan_{bootstrap.ranks(), contest_.kinds, contest_.least_bytes,
            trial_ratio_of(contest_.type)} {
  const DeviceScope scope(device_);
  on_all([&] {
    buffers_ = std::make_shared<TrialBuffers>(device_, contest_.type, bootstrap_.rank());
    return 0.0;
  });
  pace_ = find_pace(*this, plan_);
}

Finding Trial::run(Communicator& ours) {
  const DeviceScope scope(device_);
  ours_ = &ours;
  return find_verdict(*this, plan_, pace_);
}

// A maximum has the same bits in any order, and costs what a sum does.
std::vector<Operation> Trial::group_of(Side side, Sample sample, OperationKind kind, u64 bytes) {
  using enum OperationKind;
  const int rank = bootstrap_.rank();
  const int ranks = bootstrap_.ranks();
  const bool has_blocks = kind == allgather || kind == reducescatter || kind == alltoall;
  const u64 count = bytes / element_bytes(contest_.type) / static_cast<u64>(has_blocks ? ranks : 1);
  Operation operation{.signature = {.count = count,
                                    .kind = kind,
                                    .type = contest_.type,
                                    .op = is_reduction(kind) ? ReduceOp::max : ReduceOp{}},
                      .input = {buffers_->input(sample, bytes)},
                      .output = {buffers_->output(side)},
                      .stream = buffers_->stream()};
  if (kind == broadcast && rank == 0) operation.output.data = buffers_->input(sample, bytes);
  if (kind != send) return {operation};
  std::vector ring(2, operation);
  ring[0].peer = (rank + 1) % ranks;
  ring[1].peer = (rank + ranks - 1) % ranks;
  ring[1].signature.kind = recv;
  return ring;
}

void Trial::run_ours(std::span<const Operation> group, size_t repeats) {
  const std::shared_ptr<Communicator> borrowed(std::shared_ptr<void>(), ours_);
  std::vector<Operation> operations;
  for (const Operation& outline : group) {
    const Signature& signature = outline.signature;
    operations.push_back(make_operation(
        *ours_, {signature.kind, outline.input.data, outline.output.data, signature.count,
                 static_cast<int>(signature.type), static_cast<int>(signature.op),
                 std::max(outline.peer, 0), outline.stream}));
  }
  ForwardedWork beside;
  size_t owed = contest_.has_work_beside(group.front().signature.kind) ? repeats : 0;
  if (owed > 0) {
    beside.streams[borrowed] = {buffers_->stream()};
    beside.launch = [&] {
      --owed;
      contest_.beside_ours(group);
      return true;
    };
  }
  try {
    for (size_t call = 0; call < repeats; ++call) run_group({{borrowed, operations}}, beside);
  } catch (const Error&) {
    // The other ranks' stock library waits for the rest.
    ours_->request_abort();
    while (owed > 0) beside.launch();
    throw;
  }
  if (device_ == no_device) return;
  const auto lock = ours_->lock();
  ours_->await({buffers_->stream()});
}

double Trial::time(Side side, Sample sample, OperationKind kind, u64 bytes, size_t repeats) {
  // Filling takes a while, so the ranks meet again after it.
  if (std::exchange(prepared_, {{sample, bytes}}) != prepared_) {
    on_all([&] {
      buffers_->input(sample, bytes);
      return 0.0;
    });
  }
  const std::vector<Operation> group = group_of(side, sample, kind, bytes);
  if (side == Side::stock) {
    const Deadline watch(0);
    by_stock([&] { contest_.stock(group, repeats); });
    const double seconds = on_all([own = watch.elapsed_seconds()] { return own; });
    longest_ = std::max(longest_, seconds);
    return seconds;
  }
  const double patience_seconds = 5 + 20 * longest_;
  return on_all([&] {
    const Watchdog watchdog(*ours_, patience_seconds);
    const Deadline watch(patience_seconds);
    try {
      run_ours(group, repeats);
    } catch (const Error&) {
      ours_->request_abort();
      if (!watch.expired()) throw;
      throw Error(Status::remote_error, "its ", name_of(kind), " did not finish in time");
    }
    return watch.elapsed_seconds();
  });
}

void Trial::compare(u64 bytes) {
  on_all([&] {
    if (!buffers_->outputs_agree(bytes))
      throw Error(Status::internal_error, "its result differs from the stock library's");
    buffers_->clear_outputs(bytes);
    return 0.0;
  });
}

void Trial::by_stock(const std::function<void()>& calls) {
  try {
    calls();
  } catch (...) {
    if (buffers_ && device_ != no_device) buffers_->abandon();
    throw;
  }
}

double Trial::on_all(const std::function<double()>& step) {
  struct Report {
    double seconds = 0;
    double elapsed = 0;
    FixedText<240> failure;
  };
  Report own;
  try {
    own.seconds = step();
  } catch (...) {
    own.failure =
        FixedText<240>(concat("on rank ", bootstrap_.rank(), ", ", current_error().what()));
  }
  own.elapsed = clock_.elapsed_seconds();
  double seconds = 0;
  std::vector<Report> reports;
  by_stock([&] { reports = bootstrap_.gather(own); });
  for (const Report& report : reports) {
    if (const std::string why = report.failure.str(); !why.empty())
      throw TrialFailed(Status::remote_error, "Venturi's trial failed: ", why);
    seconds = std::max(seconds, report.seconds);
    elapsed_ = std::max(elapsed_, report.elapsed);
  }
  return seconds;
}

}  // namespace venturi
