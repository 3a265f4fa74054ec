#include "comm/communicator.hpp"

#include <algorithm>

#include "comm/plans.hpp"

namespace venturi {

Communicator::~Communicator() = default;

void Communicator::throw_if_unusable() const {
  if (const std::optional<Error> error = failure()) {
    throw Error(error->status(), "the communicator failed earlier: ", error->what());
  }
  if (!executor_ && !nccl_) throw Error(Status::invalid_usage, "the communicator was destroyed");
}

bool Communicator::hands_over(std::span<const Operation> operations) const {
  throw_if_unusable();
  if (device_ == no_device) return false;
  const DeviceScope scope(device_);
  const auto captured = [](const Operation& o) { return stream_capturing(o.stream); };
  const bool capturing = std::ranges::any_of(operations, captured);
  if (executor_ && !capturing) return false;
  if (!nccl_) throw Error(Status::invalid_usage, "the mpi link cannot be captured in a CUDA graph");
  const auto on_host = [](const Operation& o) {
    return o.signature.count > 0 && ((o.input != nullptr && !o.input_on_device) ||
                                     (o.output != nullptr && !o.output_on_device));
  };
  if (std::ranges::any_of(operations, on_host)) {
    throw Error(Status::invalid_usage, "an operation that NCCL runs, ",
                capturing ? "in a CUDA graph" : "on this many ranks", ", needs device buffers");
  }
  return true;
}

void Communicator::hand_over(std::span<const Operation> operations) {
  const DeviceScope scope(device_);
  nccl_->hand_over(operations);
  for (const Operation& operation : operations) {
    if (operation.input != nullptr) handed_over_bytes_ += operation.signature.bytes();
  }
}

void Communicator::begin(std::vector<Operation> operations) {
  std::vector<CUstream_st*> streams;
  for (const Operation& operation : operations) {
    if (device_ != no_device && std::ranges::count(streams, operation.stream) == 0) {
      streams.push_back(operation.stream);
    }
  }
  Plan plan = plan_group(rank(), ranks(), operations);
  try {
    executor_->begin(std::move(operations), std::move(plan), std::move(streams));
  } catch (...) {
    fail();
  }
}

HostExecutor::Progress Communicator::poll() {
  HostExecutor::Progress progress{};
  try {
    if (abort_requested_) throw Error(Status::invalid_usage, "the communicator was aborted");
    const DeviceScope scope(device_);
    progress = executor_->poll();
  } catch (...) {
    fail();
  }
  if (progress == HostExecutor::Progress::done && !executor_->refusal().empty()) {
    throw Error(Status::invalid_argument, executor_->refusal());
  }
  return progress;
}

void Communicator::fail() {
  {
    const std::lock_guard lock(error_mutex_);
    failure_ = current_error();
  }
  executor_->abort();
  throw;
}

void Communicator::close() {
  const DeviceScope scope(device_);
  if (abort_requested_ && !failure()) {
    if (executor_) executor_->abort();
    if (nccl_) nccl_->abort();
  }
  executor_.reset();
  nccl_.reset();
}

std::optional<Error> Communicator::failure() const {
  const std::lock_guard lock(error_mutex_);
  return failure_;
}

void Communicator::set_last_error(const std::string& message) {
  const std::lock_guard lock(error_mutex_);
  last_error_ = message;
}

std::string Communicator::last_error() const {
  const std::lock_guard lock(error_mutex_);
  return last_error_;
}

}  // namespace venturi
