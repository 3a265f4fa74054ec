#include "comm/communicator.hpp"

#include <algorithm>
#include <future>
#include <utility>

#include "base/trace.hpp"
#include "base/waiting.hpp"
#include "comm/calls/plans.hpp"
#include "comm/routing/tuning.hpp"

namespace venturi {
namespace {

std::optional<Error> error_of(NcclCommunicator& nccl) {
  try {
    nccl.check();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
}

}  // namespace

Communicator::Communicator(const MakeOrigin& make_origin,
                           const std::function<Options()>& read_options)
    : Communicator(set_up(make_origin, read_options)) {}

Communicator::Communicator(Setup setup)
    : facts_(std::move(setup.facts)), engines_(std::move(setup.engines)) {
  if (setup.trial) {
    // A trial that aborts our kernels must spare NCCL, which is then to run everything.
    std::unique_ptr<NcclCommunicator> nccl = std::move(engines_.nccl);
    follow(setup.trial(*this));
    engines_.nccl = std::move(nccl);
    setup.trial = {};
    free_after_trial();
  }
  if (engines_.connections && engines_.connections->endpoint().keeps_history)
    take_more_for_history();
  // Only now, or the trial would time deltas of its one tensor.
  least_bytes_for_history_ = setup.least_bytes_for_history;
  if (facts_.finding && rank() == 0) {
    std::string lines = facts_.finding->describe("");
    lines.pop_back();
    log_line(options().log, LogLevel::info, lines);
  }
}

void Communicator::follow(const std::optional<Finding>& finding) {
  forget_traffic();
  facts_.finding = finding;
  HandOverPolicy& policy = facts_.hand_over;
  policy.verdict = finding.value_or(Finding{}).verdict;
  if (policy.verdict.least_bytes() != Verdict::never || policy.keeps_reductions) return;
  policy.everything = HandOver::slower;
  const DeviceScope scope(device());
  await_kernels();
  depart();
}

void Communicator::take_more_for_history() {
  if (!facts_.finding || facts_.finding->source == Finding::Source::option) return;
  Verdict& verdict = facts_.finding->verdict;
  const u64 bytes = tuning::least_bytes_for_history(facts_.finding->link_gbps / 8);
  for (const Verdict::Kind kind : {Verdict::allgather, Verdict::broadcast, Verdict::send}) {
    if (verdict.ever_takes(kind))
      verdict.from_bytes.at(kind) = std::min(verdict.from_bytes.at(kind), bytes);
  }
  facts_.hand_over.verdict = verdict;
}

void Communicator::free_after_trial() {
  const DeviceScope scope(device());
  engines_.trial_memory.reset();
  if (!facts_.hand_over.takes_nothing()) return;
  abort_requested_ = false;
  failure_.reset();
  last_error_.clear();
  engines_.polled.reset();
  engines_.resident.reset();
  engines_.connections.reset();
  facts_.link_name = name_of(LinkKind::nccl).data();
  facts_.staging_bytes = 0;
}

Traffic Communicator::traffic() const {
  const std::lock_guard lock(state_mutex_);
  Traffic traffic = engines_.polled        ? engines_.polled->traffic()
                    : engines_.connections ? engines_.connections->traffic()
                                           : Traffic{};
  traffic.subtract(trial_traffic_);
  return traffic;
}

void Communicator::forget_traffic() {
  trial_traffic_ = {};
  trial_traffic_ = traffic();
}

bool Communicator::is_idle() {
  const std::unique_lock running(run_mutex_, std::try_to_lock);
  return running && kernels_are_over();
}

bool Communicator::kernels_are_over() const {
  const DeviceScope scope(device());
  return !engines_.resident || engines_.resident->is_idle();
}

void Communicator::drain() {
  const std::unique_lock running(run_mutex_, std::try_to_lock);
  if (running && engines_.connections)
    std::ranges::for_each(engines_.connections->transports(), &Transport::drain);
}

void Communicator::depart() {
  if (engines_.connections) engines_.connections->depart();
}

void Communicator::rest(bool for_good) {
  const std::unique_lock running(run_mutex_, std::try_to_lock);
  if (!running || !engines_.connections) return;
  for (Transport* transport : engines_.connections->transports()) transport->rest(for_good);
}

void Communicator::request_abort() {
  abort_requested_ = true;
  const std::lock_guard lock(state_mutex_);
  if (engines_.connections) engines_.connections->request_abort();
}

std::optional<Error> Communicator::failure() {
  const std::lock_guard lock(state_mutex_);
  if (failure_) return failure_;
  if (engines_.connections) failure_ = engines_.connections->failure();
  // The nccl link watches NCCL itself, and may be aborting it just now.
  if (!failure_ && engines_.nccl && !engines_.polled) failure_ = error_of(*engines_.nccl);
  if (failure_) last_error_ = failure_->what();
  return failure_;
}

void Communicator::set_last_error(const std::string& message) {
  const std::lock_guard lock(state_mutex_);
  last_error_ = message;
}

std::string Communicator::last_error() const {
  const std::lock_guard lock(state_mutex_);
  return last_error_;
}

void Communicator::throw_if_unusable() {
  if (const std::optional<Error> error = failure()) {
    throw Error(error->status(), "the communicator failed earlier: ", error->what());
  }
  if (!engines_.polled && !engines_.resident && !engines_.nccl) {
    throw Error(Status::invalid_usage, "the communicator was destroyed");
  }
}

std::optional<HandOver> Communicator::reason_to_hand_over(const Operation& operation,
                                                          bool capturing) const {
  const std::optional<HandOver> reason =
      facts_.hand_over.reason_for(operation.signature.kind, message_bytes(operation));
  if (!reason && is_point_to_point(operation.signature.kind) && !has_ring_to(operation.peer)) {
    if (engines_.nccl) return HandOver::many_ranks;
    if (operation.peer != every_rank) {
      throw Error(Status::invalid_usage, "among more than ", tuning::most_ranks_that_can_all_pair,
                  " ranks only neighbours have rings, and ranks ", rank(), " and ", operation.peer,
                  " are none. Their ", name_of(operation.signature.kind),
                  " needs VENTURI_LINK=auto with NCCL, or the mpi link");
    }
  }
  if (reason || !capturing || engines_.resident) return reason;
  if (!engines_.nccl) {
    throw Error(Status::invalid_usage, "the mpi link cannot be captured in a CUDA graph");
  }
  if (options().deterministic && is_reduction(operation.signature.kind)) {
    throw Error(Status::invalid_usage,
                "the nccl link cannot capture a deterministic reduction "
                "(VENTURI_DETERMINISTIC) in a CUDA graph, since NCCL would have to run it");
  }
  return HandOver::captured;
}

bool Communicator::has_ring_to(int peer) const {
  return !facts_.neighbours || peer == rank() ||
         std::ranges::binary_search(*facts_.neighbours, peer);
}

bool Communicator::uses_history(std::span<const Operation> operations) const {
  const std::optional<u64> least = least_bytes_for_history_;
  return least && std::ranges::any_of(operations, [&](const Operation& operation) {
           return operation.signature.bytes() >= *least;
         });
}

DividedWork Communicator::divide(std::span<const Operation> operations) {
  DividedWork work;
  if (operations.empty()) return work;
  throw_if_unusable();
  bool capturing = false;
  if (device() != no_device) {
    const DeviceScope scope(device());
    for (const Operation& operation : operations) add_stream(operation.stream, work.streams);
    capturing = std::ranges::any_of(work.streams, capture_id);
  }
  for (const Operation& operation : operations) {
    const std::optional<HandOver> to_nccl = reason_to_hand_over(operation, capturing);
    if (to_nccl) work.reasons.push_back(*to_nccl);
    (to_nccl ? work.handed_over : work.own.operations).push_back(operation);
    if (!to_nccl && device() != no_device) {
      add_stream(operation.stream, work.own.streams);
      add_if_pageable(operation.base, work.pageable);
    }
    if (!to_nccl && !engines_.resident) continue;
    add_if_pageable(operation.input, work.pageable);
    add_if_pageable(operation.output, work.pageable);
  }
  if (capturing && !work.pageable.empty()) {
    throw Error(Status::invalid_usage,
                "an operation in a CUDA graph needs device or pinned buffers");
  }
  work.own.has_history = uses_history(work.own.operations);
  work.own.plan = plan_group(
      rank(), facts_.topology, work.own.operations,
      {.greets = !options().policies.accepts_like_nccl, .joins_all_pairs = !facts_.neighbours});
  return work;
}

void Communicator::hand_over(const DividedWork& work) {
  const trace::Range range("hand over");
  const DeviceScope scope(device());
  engines_.nccl->hand_over(work.handed_over);
  for (size_t i = 0; i < work.reasons.size(); ++i) {
    HandOverCount& count = handed_over_.at(static_cast<size_t>(work.reasons[i]));
    ++count.operations;
    count.bytes += message_bytes(work.handed_over[i]);
  }
}

std::optional<Origin> Communicator::split_mpi(int color, int key) {
  throw_if_unusable();
  return engines_.split_mpi(color, key);
}

void Communicator::begin(Batch batch) {
  try {
    engines_.polled->begin(std::move(batch));
  } catch (...) {
    fail();
  }
}

Progress Communicator::poll() {
  Progress progress{};
  try {
    if (abort_requested_) throw Error(Status::invalid_usage, "the communicator was aborted");
    const DeviceScope scope(device());
    progress = engines_.polled->poll();
  } catch (...) {
    fail();
  }
  if (progress != Progress::done) return progress;
  for (const Transport* transport : engines_.connections->transports()) {
    if (const std::string refusal = transport->refusal(); !refusal.empty())
      throw Error(Status::invalid_argument, refusal);
  }
  return progress;
}

void Communicator::await(std::vector<CUstream_st*> streams) {
  for (const Deadline idle(0); std::erase_if(streams, stream_idle), !streams.empty();
       idle.pause()) {
    if (abort_requested_ || failure()) stop_nccl();
  }
  if (const std::optional<Error> error = failure()) throw Error(*error);
}

void Communicator::stop_nccl() {
  {
    // With a failure on record, no other thread asks NCCL for its own.
    const std::lock_guard lock(state_mutex_);
    if (!failure_) failure_ = Error(Status::invalid_usage, "the communicator was aborted");
  }
  if (engines_.nccl) engines_.nccl->abort();
}

void Communicator::fail() {
  {
    const std::lock_guard lock(state_mutex_);
    failure_ = current_error();
  }
  engines_.polled->abort();
  throw;
}

void Communicator::await_kernels() {
  // Our kernels watch for an abort themselves, but may be queued behind NCCL's.
  for (const Deadline idle(0);; idle.pause()) {
    const bool kernels_done = kernels_are_over();
    if (failure() || abort_requested_) stop_nccl();
    if (kernels_done) break;
  }
}

void Communicator::start_timeline() {
  throw_if_unusable();
  if (engines_.timeline->is_recording()) throw Error(Status::invalid_usage, "it is traced already");
  engines_.timeline->start();
}

std::vector<Span> Communicator::stop_timeline() {
  throw_if_unusable();
  if (!engines_.timeline->is_recording())
    throw Error(Status::invalid_usage, "no trace was started");
  const DeviceScope scope(device());
  await_kernels();
  if (engines_.connections) {
    engines_.connections->collect_steps(engines_.resident ? engines_.resident->clock_offset() : 0);
  }
  std::vector<Span> spans = engines_.timeline->stop();
  std::ranges::sort(spans, {}, &Span::begin_ns);
  return spans;
}

void Communicator::close() {
  const DeviceScope scope(device());
  const bool told = [&] {
    const std::lock_guard lock(state_mutex_);
    return failure_.has_value();
  }();
  if (abort_requested_ && engines_.polled && !told) engines_.polled->abort();
  await_kernels();
  const std::optional<Error> untold = told || abort_requested_ ? std::nullopt : failure();
  depart();  // While an abort can still reach it.
  Engines engines;
  {
    const std::lock_guard lock(state_mutex_);
    std::swap(engines, engines_);
  }
  if (untold) throw Error(*untold);
}

void close_communicator(const std::shared_ptr<Communicator>& communicator) {
  const auto lock = communicator->lock();
  communicator->close();
}

void abort_communicator(const std::shared_ptr<Communicator>& communicator) {
  communicator->request_abort();
  // MPI may forbid calls from a thread of ours.
  if (communicator->is_on_mpi()) return close_communicator(communicator);
  // Freeing GPU memory waits for all kernels, also those of a communicator that the program will
  // abort next. So a thread does it, and is left to it if it takes long.
  std::packaged_task<void()> closing([communicator] { close_communicator(communicator); });
  std::future<void> closed = closing.get_future();
  std::thread(std::move(closing)).detach();
  if (closed.wait_for(std::chrono::milliseconds(1500)) == std::future_status::ready) closed.get();
}

}  // namespace venturi
