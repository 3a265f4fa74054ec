#include "comm/dropin/nccl/companion.hpp"

#include <unistd.h>

#include <shared_mutex>

#include "codec/gpu/codec.hpp"
#include "comm/ending.hpp"

namespace venturi::dropin {
namespace {

struct Registry {
  std::shared_mutex mutex;
  std::map<ncclComm_t, std::shared_ptr<Companion>> by_handle;
  const pid_t process = getpid();
};

/// Never destroyed, since programs end communicators from their own static destructors.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

Outcome outcome_of(HandOver reason) {
  constexpr std::array<Outcome, hand_over_reasons> outcomes = {
      Outcome::small, Outcome::fast_link, Outcome::many_ranks, Outcome::captured};
  return outcomes.at(static_cast<size_t>(reason));
}

/// VENTURI_LINK=mpi is meant for the other drop-in.
Options options_for_nccl() {
  Options options = read_options();
  if (options.link == LinkKind::mpi) options.link = LinkKind::automatic;
  options.memory = MemoryUse::automatic;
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

}  // namespace

std::shared_ptr<Companion> Companion::find(ncclComm_t handle) {
  const std::shared_lock lock(registry().mutex);
  const auto found = registry().by_handle.find(handle);
  return found == registry().by_handle.end() ? nullptr : found->second;
}

ncclComm_t Companion::handle() const {
  return std::atomic_ref(const_cast<ncclComm_t&>(handle_)).load();
}

void Companion::enlist() {
  const std::lock_guard lock(registry().mutex);
  registry().by_handle[handle()] = shared_from_this();
}

void Companion::delist() {
  const std::lock_guard lock(registry().mutex);
  std::erase_if(registry().by_handle,
                [&](const auto& entry) { return entry.second.get() == this; });
}

void Companion::prepare() noexcept {
  const Inside inside;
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
    if (ranks == 1) return do_without(Outcome::one_rank);
    if (ranks > int{codec::gpu::max_operands}) {
      say_once(LogLevel::warn, concat("communicators of more than ", codec::gpu::max_operands,
                                      " ranks are left to NCCL"));
      return do_without(Outcome::many_ranks);
    }
    const auto make_origin = [&](double timeout_seconds) {
      NcclBootstrap made = make_nccl_bootstrap(handle(), timeout_seconds, lease_);
      return Origin{.bootstrap = std::move(made.bootstrap), .device = made.device};
    };
    auto made = std::make_shared<Communicator>(make_origin, options_for_nccl);
    [[maybe_unused]] static const int registered = std::atexit(rest_at_exit);
    const HandOverPolicy& policy = made->hand_over_policy();
    if (!policy.everything || policy.keeps_reductions)
      return settle(std::move(made), Outcome::no_link);
    say_once(LogLevel::warn,
             "a communicator is left to NCCL: NVLink joins all its GPUs, and outruns the codec");
    do_without(outcome_of(*policy.everything));
  } catch (...) {
    const Error error = current_error();
    if (lease_->is_out_of_step) {
      const std::lock_guard lock(mutex_);
      failure_ =
          Error(error.status(), "setting up beside NCCL's communicator failed: ", error.what());
    } else if (!is_aborted()) {
      say_once(LogLevel::warn, concat("a communicator is left to NCCL: ", error.what()));
    }
    do_without(Outcome::no_link);
  }
}

void Companion::do_without(Outcome why) { settle(nullptr, why); }

void Companion::settle(std::shared_ptr<Communicator> made, Outcome why_none) {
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
  }
  prepared_.notify_all();
}

// Unlike NCCL's, our last frames can still be in this process when its kernels are over.
void Companion::rest_at_exit() {
  if (registry().process != getpid()) return;
  const std::shared_lock listed(registry().mutex);
  for (const auto& [handle, companion] : registry().by_handle) {
    std::unique_lock lock(companion->mutex_);
    const std::shared_ptr<Communicator> communicator = companion->communicator_;
    lock.unlock();
    if (!communicator) continue;
    communicator->rest();
    lock.lock();
    companion->meter_.update(*communicator);
  }
}

void Companion::add_child(const std::shared_ptr<Companion>& child) {
  const std::lock_guard lock(mutex_);
  children_.push_back(child);
}

void Companion::remove_child(const std::shared_ptr<Companion>& child) {
  const std::lock_guard lock(mutex_);
  // NCCL may yet write the child's slot while it aborts.
  if (!is_aborted()) std::erase(children_, child);
  prepared_.notify_all();
}

ncclResult_t Companion::stock_state() const {
  try {
    const auto use = lease_->use();
    ncclResult_t state = ncclSuccess;
    const ncclResult_t result = nccl().ncclCommGetAsyncError(handle(), &state);
    return has_failed(result) ? result : state;
  } catch (const Error&) {
    return ncclInvalidUsage;
  }
}

ncclResult_t Companion::state() {
  std::unique_lock lock(mutex_);
  if (preparing_ || !children_.empty()) return ncclInProgress;
  if (failure_) return report(*failure_);
  bool busy = false;
  if (communicator_) {
    if (const std::optional<Error> failure = communicator_->failure()) return report(*failure);
    busy = finalizing_ && !communicator_->is_idle();
    meter_.update(*communicator_);
  }
  lock.unlock();
  const ncclResult_t state = from_stock(stock_state());
  return busy && state == ncclSuccess ? ncclInProgress : state;
}

std::optional<Outcome> Companion::reason_to_forward(const Request& request, u64 bytes) const {
  if (!communicator_) return why_none_;
  // NCCL knows types and operators that we do not, and has its own errors for bad arguments.
  const bool knows_type = request.type >= 0 && request.type < int{operation_type_count};
  const bool knows_op =
      (request.op >= 0 && request.op <= ncclAvg) || operators_.contains(request.op);
  if (!knows_type || !knows_op || request.rank < 0 || request.rank >= ranks_)
    return Outcome::unserved;
  if (const auto reason = communicator_->hand_over_policy().reason_for(request.kind, bytes))
    return outcome_of(*reason);
  if (!communicator_->is_host_paced()) return std::nullopt;
  const DeviceScope scope(communicator_->device());
  return capture_id(request.stream) != 0 ? std::optional(Outcome::captured) : std::nullopt;
}

Companion::Decision Companion::decide(Request& request) {
  std::unique_lock lock(mutex_);
  prepared_.wait(lock, [&] { return !preparing_; });
  if (failure_) throw Error(*failure_);
  const u64 bytes = bytes_of(request, ranks_);
  const std::optional<Outcome> reason = reason_to_forward(request, bytes);
  if (reason && deterministic_ && is_reduction(request.kind) && ranks_ > 1) {
    throw Error(Status::invalid_usage, "VENTURI_DETERMINISTIC is on, but only NCCL could run this ",
                name_of(request.kind));
  }
  if (reason) return {*reason, bytes};
  if (operators_.contains(request.op)) request.op = operators_[request.op];
  meter_.update(*communicator_);
  return {Outcome::compressed, bytes, communicator_};
}

void Companion::add_operator(ncclRedOp_t theirs, const void* factor, ncclDataType_t type,
                             bool late) {
  const std::lock_guard lock(mutex_);
  if (!communicator_ || static_cast<size_t>(type) >= operation_type_count) return;
  operators_[theirs] =
      communicator_->operators().add(make_operator(*communicator_, factor, type, late));
}

void Companion::remove_operator(ncclRedOp_t theirs) {
  const std::lock_guard lock(mutex_);
  const auto entry = operators_.extract(theirs);
  if (entry && communicator_) communicator_->operators().remove(entry.mapped());
}

void Companion::await_preparation() {
  std::unique_lock lock(mutex_);
  prepared_.wait(lock, [&] { return is_aborted() || (!preparing_ && children_.empty()); });
}

void Companion::await_operations() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Communicator> communicator = communicator_;
  if (!communicator) return;
  lock.unlock();
  for (const Deadline idle(0); !communicator->is_idle();) idle.pause();
  lock.lock();
  meter_.update(*communicator);
}

void Companion::finalize(bool waits) {
  if (waits) return await_operations();
  const std::lock_guard lock(mutex_);
  finalizing_ = true;
}

void Companion::close() {
  await_preparation();
  await_operations();
  lease_->end();
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Communicator> communicator = std::move(communicator_);
  lock.unlock();
  if (communicator) close_communicator(communicator);
}

std::shared_ptr<Communicator> Companion::stop(bool keeps) {
  if (!keeps) lease_->end();
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Companion>& child : children_) {
    if (!keeps) child->lease_->end();
  }
  prepared_.notify_all();
  if (!communicator_) return nullptr;
  meter_.update(*communicator_);
  communicator_->request_abort();
  return std::move(communicator_);
}

}  // namespace venturi::dropin
