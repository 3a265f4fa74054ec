#include "dropin/nccl/observer.hpp"

#include <map>

#include "dropin/common.hpp"
#include "pipeline/engine/timeline.hpp"

namespace venturi::dropin {
namespace {

// They are collected four times a second, so these bound what observing costs.
constexpr size_t most_samples = 32;
constexpr size_t most_launches = 512;

constexpr size_t sample_bytes = SamplePlan::most_tiles * codec::tile_bytes;

struct Observers {
  std::mutex mutex;
  std::map<int, Observer*> by_device;

  static Observers& instance() {
    static auto* const observers = new Observers;
    return *observers;
  }
};

void warn_of_failure() noexcept {
  try {
    say_once(LogLevel::warn, concat("a call was not observed: ", current_error().what()));
  } catch (...) {
    say_once(LogLevel::warn, "out of host memory");
  }
}

}  // namespace

void Observer::Work::add(const Work& other) {
  if (other.observer != observer || other.stream != stream) return;
  const u64 bytes = call.bytes + other.call.bytes;
  if (other.buffer.size() > buffer.size()) *this = other;
  call.bytes = bytes;
}

Observer::Observer(int device)
    : device_(device),
      samples_(device == no_device ? MemorySpace::host : MemorySpace::pinned,
               most_samples * sample_bytes) {
  for (size_t i = 0; i < most_samples; ++i)
    free_samples_.push_back(samples_.data() + i * sample_bytes);
}

Observer& Observer::of(int device) {
  Observers& all = Observers::instance();
  const DeviceScope scope(device);
  const std::lock_guard lock(all.mutex);
  if (!all.by_device.contains(device)) all.by_device.emplace(device, new Observer(device));
  return *all.by_device.at(device);
}

void Observer::collect_all() noexcept {
  try {
    std::unique_lock lock(Observers::instance().mutex);
    const std::map<int, Observer*> all = Observers::instance().by_device;
    lock.unlock();
    for (const auto& [device, observer] : all) observer->collect();
  } catch (...) {
    return;  // CUDA has ended, or has failed and will tell the program so.
  }
}

Observer::Work Observer::work_of(const Request& request, u64 bytes) {
  using enum OperationKind;
  const OperationKind kind = request.kind;
  const bool takes_input =
      kind == send || kind == reduce || kind == gather || kind == reducescatter;
  const auto* const buffer = static_cast<const u8*>(takes_input ? request.input : request.output);
  return {this,
          {kind, static_cast<ElementType>(request.type), bytes, device_ != no_device},
          {buffer, buffer == nullptr ? 0 : bytes},
          request.stream};
}

Observer::Mark Observer::mark(CUstream_st* stream) {
  if (device_ == no_device) return {nullptr, host_clock_ns()};
  Mark made{make_event(cudaEventDefault)};
  VENTURI_CUDA(cudaEventRecord(made.event.get(), stream));
  return made;
}

double Observer::seconds_between(const Mark& first, const Mark& second) const {
  if (device_ == no_device)
    return (static_cast<double>(second.host_ns) - static_cast<double>(first.host_ns)) / 1e9;
  float milliseconds = 0;
  VENTURI_CUDA(cudaEventElapsedTime(&milliseconds, first.event.get(), second.event.get()));
  return milliseconds / 1e3;
}

ncclResult_t Observer::run(const Work& work, const std::function<ncclResult_t()>& launch) {
  std::optional<Launch> timed;
  try {
    timed = begin(work);
  } catch (...) {
    warn_of_failure();
  }
  const ncclResult_t result = launch();
  try {
    // One that is in progress is not on its stream yet.
    if (timed && result == ncclSuccess) end(std::move(*timed), work);
  } catch (...) {
    warn_of_failure();
  }
  return result;
}

std::optional<Observer::Launch> Observer::begin(const Work& work) {
  if (const std::lock_guard lock(mutex_); launches_.size() >= most_launches) return std::nullopt;
  const DeviceScope scope(device_);
  if (device_ != no_device && capture_id(work.stream) != 0) return std::nullopt;
  return Launch{work.call, mark(work.stream)};
}

void Observer::end(Launch launch, const Work& work) {
  const DeviceScope scope(device_);
  launch.end = mark(work.stream);
  std::unique_lock lock(mutex_);
  const SamplePlan plan(work.buffer.size(), turn_++);
  if (plan.tiles > 0 && !free_samples_.empty()) {
    launch.sample = {free_samples_.back(), plan.tiles * codec::tile_bytes};
    free_samples_.pop_back();
  }
  lock.unlock();
  if (!launch.sample.empty()) {
    if (device_ == no_device) {
      plan.copy(MemorySpace::host, work.buffer.data(), launch.sample.data());
    } else {
      VENTURI_CUDA(cudaMemcpy2DAsync(
          launch.sample.data(), codec::tile_bytes, work.buffer.data() + plan.offset, plan.stride,
          codec::tile_bytes, plan.tiles, cudaMemcpyDefault, work.stream));
      launch.copied = mark(work.stream).event;
    }
  }
  lock.lock();
  launches_.push_back(std::move(launch));
}

void Observer::collect() {
  const std::lock_guard one_at_a_time(collecting_);
  for (std::unique_lock lock(mutex_); !launches_.empty(); launches_.pop_front()) {
    Launch& launch = launches_.front();
    lock.unlock();
    const DeviceScope scope(device_);
    if (device_ != no_device && !has_passed(launch.copied ? launch.copied : launch.end.event))
      return;
    // A call's stream can reach it while a call on another stream still has the link.
    ObservedCall& call = launch.call;
    call.wall_seconds = seconds_between(last_end_ ? *last_end_ : launch.begin, launch.end);
    call.wall_seconds = std::max(call.wall_seconds, 0.0);
    call.seconds = std::clamp(seconds_between(launch.begin, launch.end), 0.0, call.wall_seconds);
    forecaster_.add(call, launch.sample);
    if (call.wall_seconds > 0) last_end_ = std::move(launch.end);
    lock.lock();
    if (!launch.sample.empty()) free_samples_.push_back(launch.sample.data());
  }
}

}  // namespace venturi::dropin
