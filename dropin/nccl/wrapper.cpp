#include "dropin/nccl/wrapper.hpp"

#include <algorithm>

#include "dropin/nccl/exports.hpp"
#include "dropin/nccl/registry.hpp"

namespace venturi::dropin {
namespace {

/// NCCL's own creation has just brought all ranks together.
constexpr double greeting_seconds = 20;
constexpr const char* start_all_ranks_alike = "every rank must be started by `venturi run`";

Outcome outcome_of(HandOver reason) {
  constexpr std::array<Outcome, hand_over_reasons> outcomes = {
      Outcome::small,    Outcome::fast_link, Outcome::many_ranks,
      Outcome::captured, Outcome::slower,    Outcome::rdma};
  return outcomes.at(static_cast<size_t>(reason));
}

/// Says why a communicator is left to NCCL, unless its verdict does.
Outcome announce(const Communicator& communicator) {
  const HandOver why = communicator.hand_over_policy().everything.value_or(HandOver::slower);
  if (why != HandOver::slower)
    say_once(LogLevel::warn,
             concat("a communicator is left to NCCL: ", communicator.why_its_links()));
  return outcome_of(why);
}

/// VENTURI_LINK=mpi is meant for the other drop-in.
Options options_for_nccl() {
  Options options = read_options();
  if (options.link == LinkKind::mpi) options.link = LinkKind::automatic;
  options.memory = MemoryUse::automatic;
  options.counts_repeats = true;
  options.policies = {.uses_programs_nccl = true,
                      .accepts_like_nccl = true,
                      .buffers_like_nccl = true,
                      .holds_stream = true};
  return options;
}

/// That of the larger buffer, or 0 for a type that we do not know.
u64 bytes_of(const Request& request, int ranks) {
  using enum OperationKind;
  if (request.type < 0 || request.type >= int{operation_type_count}) return 0;
  const OperationKind kind = request.kind;
  const bool has_blocks = kind == allgather || kind == reducescatter || kind == alltoall;
  return request.count * element_bytes(static_cast<ElementType>(request.type)) *
         static_cast<u64>(has_blocks ? ranks : 1);
}

/// The gather of a rank that is not ours is the program's own first collective.
void greet(Bootstrap& bootstrap, NcclLease& lease) {
  constexpr u64 greeting = 0x495255544E4556;  // "VENTURI"
  const std::vector<u64> all = bootstrap.gather(greeting);
  if (std::ranges::count(all, greeting) == std::ssize(all)) return;
  lease.is_out_of_step = true;
  throw Error(Status::invalid_usage, "a rank did not answer; ", start_all_ranks_alike);
}

/// They cannot run on once CUDA has ended, as it may have in an exit handler.
bool kernels_are_over(Communicator& communicator) {
  try {
    return communicator.is_idle();
  } catch (const Error&) {
    return true;
  }
}

}  // namespace

ncclComm_t Wrapper::handle() const {
  return std::atomic_ref(const_cast<ncclComm_t&>(handle_)).load();
}

std::shared_ptr<Communicator> Wrapper::make_communicator() {
  watch_wrappers();
  std::shared_ptr<NcclBootstrap> bootstrap;
  const auto make_origin = [&](double timeout_seconds) {
    std::unique_lock lock(mutex_);
    is_in_clear_ = !wants_encryption();
    greeting_.emplace(greeting_seconds);
    lock.unlock();
    bootstrap = make_nccl_bootstrap(handle(), timeout_seconds, lease_);
    greet(*bootstrap, *lease_);
    lock.lock();
    greeting_.reset();
    device_ = bootstrap->device();
    lock.unlock();
    bootstrap->reserve_stack();
    return Origin{.bootstrap = bootstrap,
                  .device = bootstrap->device(),
                  .read_nccl_settings =
                      [&] {
                        check_that_exports_are_known();
                        return config_.settings();
                      },
                  .programs_nccl = bootstrap};
  };
  auto made = std::make_shared<Communicator>(make_origin, options_for_nccl);
  drain_at_exit();
  if (made->finding()) note_finding(*made->finding());
  // NCCL blocks the caller to connect, and without us would have done so at the first large call.
  if (made->small_bytes() > 0 && !made->hand_over_policy().takes_nothing())
    bootstrap->prepare_handovers(made->small_bytes());
  return made;
}

void Wrapper::start_observing() {
  int device = no_device;
  if (find_devices().count > 0) {
    const auto use = lease_->use();
    VENTURI_NCCL(CommCuDevice, handle(), &device);
  }
  Observer& observer = Observer::of(device);
  watch_wrappers();
  drain_at_exit();
  const std::lock_guard lock(mutex_);
  observer_ = &observer;
}

void Wrapper::prepare() noexcept {
  const Inside inside;
  Frees frees;
  Prepared prepared = [&] {
    const PostponeFrees postpone(frees);
    return try_to_prepare();
  }();
  {
    const std::lock_guard lock(mutex_);
    leftovers_ = std::move(frees);
  }
  if (!has_wrappers_besides(*this)) free_leftovers();
  settle(std::move(prepared.communicator), prepared.why_none);
}

void Wrapper::free_leftovers() noexcept {
  std::unique_lock lock(mutex_);
  const Frees frees = std::exchange(leftovers_, {});
  const int device = device_;
  lock.unlock();
  try {
    const DeviceScope scope(frees.empty() ? no_device : device);
    for (const auto& free : frees) free();
  } catch (const Error&) {
    return;  // CUDA has ended, and taken the memory with it.
  }
}

Wrapper::Prepared Wrapper::try_to_prepare() noexcept {
  try {
    int ranks = 0;
    {
      // In some releases, the first call joins a thread that a group's communicators share.
      static std::mutex first_calls;
      const std::lock_guard one_at_a_time(first_calls);
      const auto use = lease_->use();
      VENTURI_NCCL(CommCount, handle(), &ranks);
    }
    {
      const std::lock_guard lock(mutex_);
      ranks_ = ranks;
    }
    if (ranks == 1) return {nullptr, Outcome::one_rank};
    if (only_observes()) {
      start_observing();
      return {nullptr, Outcome::observed};
    }
    if (ranks > int{engine::max_ranks}) {
      say_once(LogLevel::warn,
               concat("communicators of more than ", engine::max_ranks, " ranks are left to NCCL"));
      make_nccl_bootstrap(handle(), 0, lease_)->reserve_stack();  // For its splits.
      return {nullptr, Outcome::many_ranks};
    }
    std::shared_ptr<Communicator> made = make_communicator();
    if (!made->hand_over_policy().takes_nothing()) return {std::move(made)};
    return {nullptr, announce(*made)};
  } catch (...) {
    const Error error = current_error();
    if (lease_->is_out_of_step) {
      const std::lock_guard lock(mutex_);
      failure_ =
          Error(error.status(), "setting up beside NCCL's communicator failed: ", error.what());
    } else if (!is_aborted()) {
      say_once(LogLevel::warn, concat("a communicator is left to NCCL: ", error.what()));
    }
    return {};
  }
}

void Wrapper::do_without(Outcome why) { settle(nullptr, why); }

void Wrapper::settle(std::shared_ptr<Communicator> made, Outcome why_none) {
  bool deterministic = false;
  try {
    deterministic = read_options().deterministic;
  } catch (const Error&) {
    deterministic = false;  // prepare() has named the bad option.
  }
  {
    const std::lock_guard lock(mutex_);
    if (!is_aborted()) communicator_ = std::move(made);
    why_none_ = why_none;
    deterministic_ = deterministic;
    preparing_ = false;
    greeting_.reset();
  }
  prepared_.notify_all();
}

void Wrapper::add_child(const std::shared_ptr<Wrapper>& child, bool blocks) {
  const std::lock_guard lock(mutex_);
  children_.emplace(child, blocks);
}

void Wrapper::remove_child(const std::shared_ptr<Wrapper>& child) {
  const std::lock_guard lock(mutex_);
  // NCCL may yet write the child's slot while it aborts.
  if (!is_aborted()) children_.erase(child);
  prepared_.notify_all();
}

ncclResult_t Wrapper::stock_state() const {
  try {
    const auto use = lease_->use();
    ncclResult_t state = ncclSuccess;
    const ncclResult_t result = nccl().ncclCommGetAsyncError(handle(), &state);
    return has_failed(result) ? result : state;
  } catch (const Error&) {
    return ncclInvalidUsage;
  }
}

std::shared_ptr<Communicator> Wrapper::communicator() {
  const std::lock_guard lock(mutex_);
  if (communicator_) meter_.update(*communicator_);
  return communicator_;
}

std::optional<Error> Wrapper::failure() {
  const std::lock_guard lock(mutex_);
  if (failure_ || !communicator_) return failure_;
  std::optional<Error> failure = communicator_->failure();
  if (!failure || communicator_->device() == no_device || communicator_->is_host_paced())
    return failure;
  return Error(failure->status(), failure->what(),
               "; its stream waits until the communicator is aborted");
}

void Wrapper::log_trouble() noexcept {
  try {
    if (const std::optional<Error> error = failure()) say_once(LogLevel::warn, error->what());
    const std::lock_guard lock(mutex_);
    if (!greeting_ || !greeting_->expired()) return;
    say_once(LogLevel::warn, concat("a new communicator has waited ", greeting_seconds,
                                    " s for its other ranks; ", start_all_ranks_alike));
  } catch (...) {
    say_once(LogLevel::warn, "out of host memory");
  }
}

bool Wrapper::is_joined() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<PendingJoin> pending = pending_;
  lock.unlock();
  return !pending || pending->try_to_finish();
}

void Wrapper::defer(std::shared_ptr<PendingJoin> join) {
  const std::lock_guard lock(mutex_);
  pending_ = std::move(join);
}

ncclResult_t Wrapper::state() {
  std::unique_lock lock(mutex_);
  const auto is_unblocked = [](const auto& child) { return !child.second; };
  if (preparing_ || std::ranges::any_of(children_, is_unblocked)) return ncclInProgress;
  const bool finalizing = finalizing_;
  lock.unlock();
  if (const std::optional<Error> error = failure()) return report(*error);
  const ncclResult_t state = from_stock(stock_state());
  const std::shared_ptr<Communicator> ours = communicator();
  const bool busy = !is_joined() || (finalizing && ours && !kernels_are_over(*ours));
  return busy && state == ncclSuccess ? ncclInProgress : state;
}

std::shared_ptr<Communicator> Wrapper::await_readiness() {
  std::unique_lock lock(mutex_);
  if (pending_) {
    lock.unlock();
    for (const Deadline idle(0); !is_joined();) idle.pause();
    lock.lock();
  }
  prepared_.wait(lock, [&] { return !preparing_; });
  if (failure_) throw Error(*failure_);
  return communicator_;
}

std::optional<Outcome> Wrapper::reason_to_forward(const Request& request, u64 bytes) const {
  if (!communicator_) return why_none_;
  // NCCL knows types and operators that we do not, and has its own errors for bad arguments.
  const bool knows_type = request.type >= 0 && request.type < int{operation_type_count};
  const bool knows_op =
      (request.op >= 0 && request.op <= ncclAvg) || operators_.contains(request.op);
  if (!knows_type || !knows_op || request.rank < 0 || request.rank >= ranks_ || wants_encryption())
    return Outcome::unserved;
  if (const auto reason = communicator_->hand_over_policy().reason_for(request.kind, bytes))
    return outcome_of(*reason);
  if (is_point_to_point(request.kind) &&
      !communicator_->hand_over_policy().verdict.takes(Verdict::send, bytes_of(request, 1))) {
    return Outcome::small;
  }
  const bool has_peer = request.kind == OperationKind::send || request.kind == OperationKind::recv;
  if (has_peer && !communicator_->has_ring_to(request.rank)) return Outcome::many_ranks;
  if (communicator_->shortfall().concerns(request.kind, bytes, request.rank) &&
      !(deterministic_ && is_reduction(request.kind))) {
    return Outcome::buffered;
  }
  if (!communicator_->is_host_paced()) return std::nullopt;
  const DeviceScope scope(communicator_->device());
  return capture_id(request.stream) != 0 ? std::optional(Outcome::captured) : std::nullopt;
}

Wrapper::Decision Wrapper::decide(Request& request, bool configured) {
  const std::lock_guard lock(mutex_);
  if (!is_point_to_point(request.kind) && is_in_clear_) {
    if (wants_encryption()) {
      throw Error(Status::invalid_usage,
                  "this communicator was connected without encryption; call ncclSetEncryption "
                  "before creating it");
    }
    is_in_clear_ = false;
  }
  const u64 bytes = bytes_of(request, ranks_);
  const std::optional<Outcome> reason =
      configured && communicator_ ? Outcome::unserved : reason_to_forward(request, bytes);
  if (reason && deterministic_ && is_reduction(request.kind) && ranks_ > 1) {
    throw Error(Status::invalid_usage, "VENTURI_DETERMINISTIC is on, but only NCCL could run this ",
                name_of(request.kind));
  }
  if (reason) return {*reason, bytes, observer_};
  if (operators_.contains(request.op)) request.op = operators_[request.op];
  meter_.update(*communicator_);
  return {Outcome::compressed, bytes};
}

void Wrapper::add_operator(ncclRedOp_t theirs, const void* factor, ncclDataType_t type, bool late) {
  const std::shared_ptr<Communicator> ours = communicator();
  if (!ours || static_cast<size_t>(type) >= operation_type_count) return;
  const int handle = ours->operators().add(make_operator(*ours, factor, type, late));
  const std::lock_guard lock(mutex_);
  operators_[theirs] = handle;
}

void Wrapper::remove_operator(ncclRedOp_t theirs) {
  const std::lock_guard lock(mutex_);
  const auto entry = operators_.extract(theirs);
  if (entry && communicator_) communicator_->operators().remove(entry.mapped());
}

void Wrapper::await_preparation() {
  std::unique_lock lock(mutex_);
  prepared_.wait(lock, [&] { return is_aborted() || (!preparing_ && children_.empty()); });
}

void Wrapper::await_operations() {
  const std::shared_ptr<Communicator> ours = communicator();
  for (const Deadline idle(0); ours; idle.pause()) {
    const bool are_over = is_joined() && kernels_are_over(*ours);
    const std::optional<Error> error = failure();
    const ncclResult_t stock = are_over ? ncclSuccess : stock_state();
    if (is_aborted()) return;
    if (error) throw Error(*error);
    check_nccl(stock, "an earlier operation");
    if (are_over) return;
  }
}

void Wrapper::finalize(bool waits) {
  if (waits) return await_operations();
  const std::lock_guard lock(mutex_);
  finalizing_ = true;
}

void Wrapper::depart() {
  await_preparation();
  await_operations();
  const std::shared_ptr<Communicator> ours = communicator();
  if (!ours) return;
  const auto lock = ours->lock();
  ours->depart();
}

std::shared_ptr<Communicator> Wrapper::release() {
  lease_->end();
  const std::lock_guard lock(mutex_);
  return std::move(communicator_);
}

std::shared_ptr<Communicator> Wrapper::stop(bool keeps) {
  if (!keeps) lease_->end();
  const std::lock_guard lock(mutex_);
  for (const auto& [child, blocks] : children_) {
    if (!keeps) child->lease_->end();
  }
  prepared_.notify_all();
  if (communicator_) {
    meter_.update(*communicator_);
    communicator_->request_abort();
  }
  return std::move(communicator_);
}

}  // namespace venturi::dropin
