#include "comm/calls/group.hpp"

#include <algorithm>

#include "base/waiting.hpp"
#include "comm/calls/pinning.hpp"
#include "comm/calls/requests.hpp"

namespace venturi {
namespace {

/// A group's work is of three kinds: resident kernels, operations that NCCL runs, and batches that
/// this thread drives. They start in that order. The kernels hold up neither of the others,
/// because the callers' streams wait for them only at the end. A driven batch waits for its
/// streams, and so for what NCCL was given on them.
///
/// As in NCCL, each communicator has a kernel of its own, and joins only its own streams.
class GroupRun {
 public:
  GroupRun(GroupOperations operations, const ForwardedWork& forwarded) {
    for (const auto& entry : forwarded.streams) operations.try_emplace(entry.first);
    while (!operations.empty()) {
      auto entry = operations.extract(operations.begin());
      Part& part = parts_.emplace_back(Part{entry.key(), entry.key()->lock()});
      attempt(part, [&] {
        pair_with_self(part.communicator->rank(), entry.mapped());
        part.work = part.communicator->divide(entry.mapped());
      });
      if (const auto found = forwarded.streams.find(entry.key());
          found != forwarded.streams.end()) {
        part.forwards = true;
        for (CUstream_st* stream : found->second) add_stream(stream, part.work.streams);
      }
    }
    // NCCL needs the work of several communicators in the same order on all ranks.
    std::ranges::sort(parts_, {}, [](const Part& part) {
      return std::pair(part.communicator->id(), part.communicator->rank());
    });
  }

  /// Returns whether it has joined.
  bool run(const std::function<bool()>& launch_forwarded) {
    throw_first_error();
    pin_pageable_buffers();
    launch_kernels(launch_forwarded != nullptr);
    hand_over();
    const bool is_launched = !launch_forwarded || launch_forwarded();
    drive_polled_batches();
    // Pinned buffers are given back when the call returns, and an error leaves nothing to do.
    if (!is_launched && pins_.empty() && !first_error_) {
      for (Part& part : parts_) part.lock.unlock();
      return false;
    }
    join();
    return true;
  }

  void join() {
    for (Part& part : parts_) {
      if (!part.lock) part.lock.lock();
      if (!part.launch || part.communicator->resident() == nullptr) continue;
      attempt_on_device(part, [&] { part.communicator->resident()->join(*part.launch); });
    }
    await_pinned_buffers();
    for (Part& part : parts_) part.lock.unlock();
    throw_first_error();
  }

 private:
  struct Part {
    std::shared_ptr<Communicator> communicator;
    std::unique_lock<std::mutex> lock;
    DividedWork work;
    bool forwards = false;
    std::optional<engine::Launch> launch;

    [[nodiscard]] bool has_own_work() const { return !work.own.operations.empty(); }
    [[nodiscard]] bool is_polled() const { return has_own_work() && !communicator->resident(); }
    [[nodiscard]] bool hands_over() const { return !work.handed_over.empty(); }
  };

  /// If `step` throws, that becomes the communicator's last error, and the group's first.
  template <class Step>
  bool attempt(Part& part, const Step& step) {
    try {
      step();
      return true;
    } catch (...) {
      const Error error = current_error();
      part.communicator->set_last_error(error.what());
      if (!first_error_) first_error_ = error;
      return false;
    }
  }

  template <class Step>
  void attempt_on_device(Part& part, const Step& step) {
    attempt(part, [&] {
      const DeviceScope scope(part.communicator->device());
      step();
    });
  }

  void throw_first_error() const {
    if (first_error_) throw Error(*first_error_);
  }

  void pin_pageable_buffers() {
    std::vector<ByteRange> ranges;
    for (const Part& part : parts_) {
      ranges.insert(ranges.end(), part.work.pageable.begin(), part.work.pageable.end());
    }
    if (ranges.empty()) return;
    const auto with_gpu =
        std::ranges::find_if(parts_, [](const Part& p) { return !p.work.pageable.empty(); });
    attempt_on_device(*with_gpu, [&] { pins_ = pin_all(std::move(ranges)); });
    throw_first_error();
  }

  void launch_kernels(bool beside_forwarded) {
    for (Part& part : parts_) {
      if (part.communicator->resident() == nullptr || part.work.streams.empty()) continue;
      engine::Launch launch{.streams = part.work.streams,
                            .has_nccl_work = part.forwards || part.hands_over(),
                            .forks = beside_forwarded || part.hands_over() || parts_.size() > 1};
      attempt_on_device(part, [&] {
        part.communicator->resident()->launch(part.work.own, launch);
        part.launch = std::move(launch);
      });
    }
  }

  void hand_over() {
    const auto first = std::ranges::find_if(parts_, &Part::hands_over);
    if (first == parts_.end()) return;
    attempt(*first, [&] {
      group_handovers([&] {
        for (Part& part : parts_) {
          if (part.hands_over()) attempt(part, [&] { part.communicator->hand_over(part.work); });
        }
      });
    });
  }

  /// One thread may drive several ranks, so their lanes must advance side by side.
  void drive_polled_batches() {
    std::vector<Part*> running;
    for (Part& part : parts_) {
      if (part.is_polled() &&
          attempt(part, [&] { part.communicator->begin(std::move(part.work.own)); })) {
        running.push_back(&part);
      }
    }
    for (Deadline idle(0); !running.empty();) {
      bool progressed = false;
      std::erase_if(running, [&](Part* part) {
        Progress progress = Progress::done;
        attempt(*part, [&] { progress = part->communicator->poll(); });
        progressed = progressed || progress != Progress::none;
        return progress == Progress::done;
      });
      if (progressed) {
        idle.restart();
      } else {
        idle.pause();
      }
    }
  }

  void await_pinned_buffers() {
    for (Part& part : parts_) {
      if (part.work.pageable.empty()) continue;
      attempt_on_device(part, [&] { part.communicator->await(part.work.streams); });
    }
  }

  std::vector<Part> parts_;
  std::vector<std::shared_ptr<void>> pins_;
  std::optional<Error> first_error_;
};

}  // namespace

std::function<void()> run_group(GroupOperations operations, const ForwardedWork& forwarded) {
  GroupRun group(std::move(operations), forwarded);
  if (group.run(forwarded.launch)) return {};
  return [unjoined = std::make_shared<GroupRun>(std::move(group))] { unjoined->join(); };
}

std::function<void()> run_forwarded(const std::shared_ptr<Communicator>& communicator,
                                    CUstream_st* stream, const std::function<bool()>& launch) {
  std::unique_lock lock = communicator->lock();
  engine::ResidentExecutor* const resident = communicator->resident();
  if (resident == nullptr) {
    launch();
    return {};
  }
  if (!resident->enter_eagerly(stream)) {
    lock.unlock();
    return run_group({}, {{{communicator, {stream}}}, launch});
  }
  if (launch()) {
    resident->leave_eagerly(stream);
    return {};
  }
  return [communicator, stream] {
    const auto held = communicator->lock();
    const DeviceScope scope(communicator->device());
    if (communicator->resident() != nullptr) communicator->resident()->leave_eagerly(stream);
  };
}

}  // namespace venturi
