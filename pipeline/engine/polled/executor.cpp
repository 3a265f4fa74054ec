#include "pipeline/engine/polled/executor.hpp"

#include <algorithm>

namespace venturi::engine {

void PolledExecutor::begin(Batch batch) {
  batch_ = std::move(batch);
  call_ = connections_.begin_call();
  program_.clear();
  lanes_.clear();
  is_announced_ = false;
  endpoint_.note_progress(host_clock_ns());
  // A factor in memory may be the result of the streams' earlier work.
  if (std::ranges::none_of(batch_.operations, &Operation::late_factor)) announce();
}

void PolledExecutor::announce() {
  for (Operation& operation : batch_.operations) {
    if (const u8* const factor = std::exchange(operation.late_factor, nullptr))
      worker_->fetch(&operation.signature.factor, factor, element_bytes(operation.signature.type));
  }
  for (Transport* transport : connections_.transports()) transport->announce(batch_.operations);
  is_announced_ = true;
}

void PolledExecutor::start() {
  if (!is_announced_) announce();
  program_ = ProgramBuilder({&endpoint_, call_}, batch_).build();
  auto& program = *reinterpret_cast<Program*>(program_.data());
  worker_->begin(program, batch_.operations);
  for (Transport* transport : connections_.transports()) transport->start(program);
  for (u32 lane = 0; lane < program.lane_count; ++lane)
    lanes_.emplace_back(program, lane, endpoint_, host_clock_ns());
}

bool PolledExecutor::poll_transports() {
  try {
    return std::ranges::count_if(connections_.transports(), &Transport::poll) > 0;
  } catch (const Error& error) {
    throw Error(error.status(), error.what(), "; rank ", endpoint_.geometry.rank,
                " was waiting for ", describe_wait(likeliest_wait()));
  }
}

bool PolledExecutor::advance_lanes() {
  bool moved = false;
  for (Lane& lane : lanes_) {
    if (!lane.advance(*worker_)) continue;
    // A step on the CPU takes long, so its frame leaves before the next begins.
    lane.retire(*worker_);
    poll_transports();
    moved = true;
  }
  return moved;
}

Progress PolledExecutor::poll() {
  bool moved = std::erase_if(batch_.streams, stream_idle) > 0;
  if (batch_.streams.empty() && program_.empty()) start();
  moved = poll_transports() || moved;
  if (moved) endpoint_.note_progress(host_clock_ns());
  moved = advance_lanes() || moved;
  const u64 now = host_clock_ns();
  if (moved) endpoint_.note_progress(now);
  if (!moved) watch(now);
  if (const std::optional<Error> failure = connections_.failure()) throw Error(*failure);
  if (program_.empty() || !std::ranges::all_of(lanes_, &Lane::done) ||
      !std::ranges::all_of(connections_.transports(), &Transport::finish)) {
    return moved ? Progress::some : Progress::none;
  }
  endpoint_.report(call_);
  return Progress::done;
}

std::vector<Failure> PolledExecutor::waits_of_transports() const {
  std::vector<Failure> waits;
  for (const Transport* transport : connections_.transports()) transport->add_waits(waits);
  return waits;
}

Failure PolledExecutor::likeliest_wait() {
  const int rank = endpoint_.geometry.rank;
  if (!batch_.streams.empty()) return {.rank = rank, .phase = Failure::Phase::stream};
  const std::vector<Failure> others = waits_of_transports();
  if (!others.empty() && others.front().phase != Failure::Phase::last_frames) return others.front();
  for (Lane& lane : lanes_) {
    if (const Failure wait = lane.wait();
        wait.peer != nobody && !endpoint_.geometry.is_loop(wait.peer))
      return wait;
  }
  return others.empty() ? Failure{.rank = rank} : others.front();
}

// The lanes watch their own waits.
void PolledExecutor::watch(u64 now) {
  constexpr u64 interval_ns = 1'000'000;
  if (now - last_watch_ns_ < interval_ns) return;
  last_watch_ns_ = now;
  if (endpoint_.is_overdue(now)) {
    Failure wait = likeliest_wait();
    wait.kind = Failure::Kind::timeout;
    return endpoint_.fail(wait);
  }
  for (const Failure& wait : waits_of_transports()) endpoint_.watch(wait, now, [] { return true; });
}

void PolledExecutor::abort() noexcept {
  endpoint_.fail({.kind = Failure::Kind::aborted, .rank = endpoint_.geometry.rank});
  endpoint_.report(call_);
  for (Transport* transport : connections_.transports()) transport->abort();
  worker_->drain();
}

}  // namespace venturi::engine
