#include "comm/group_run.hpp"

#include <algorithm>

#include "base/waiting.hpp"
#include "comm/pinning.hpp"
#include "comm/requests.hpp"

namespace venturi {
namespace {

/// A group's work is of three kinds: resident kernels, operations that NCCL runs, and batches that
/// this thread drives. They start in that order. The kernels hold up neither of the others,
/// because the callers' streams wait for them only at the end. A driven batch waits for its
/// streams, and so for what NCCL was given on them.
class GroupRun {
 public:
  explicit GroupRun(GroupOperations operations) {
    while (!operations.empty()) {
      auto entry = operations.extract(operations.begin());
      Part& part = parts_.emplace_back(Part{entry.key(), entry.key()->lock()});
      attempt(part, [&] {
        pair_with_self(part.communicator->rank(), entry.mapped());
        part.work = part.communicator->divide(entry.mapped());
      });
    }
    // NCCL needs the work of several communicators in the same order on all ranks.
    std::ranges::sort(parts_, {}, [](const Part& part) {
      return std::pair(part.communicator->id(), part.communicator->rank());
    });
  }

  void run(const std::function<void()>& launch_others) {
    throw_first_error();
    pin_pageable_buffers();
    launch_kernels(launch_others != nullptr);
    hand_over();
    if (launch_others) launch_others();
    drive_polled_batches();
    for (const Launch& launch : launches_) attempt_on_device(launch.parts, launch.join);
    await_pinned_buffers();
    throw_first_error();
  }

 private:
  struct Part {
    std::shared_ptr<Communicator> communicator;
    std::unique_lock<std::mutex> lock;
    DividedWork work;

    [[nodiscard]] bool has_own_work() const { return !work.own.operations.empty(); }
    [[nodiscard]] bool is_resident() const { return has_own_work() && communicator->resident(); }
    [[nodiscard]] bool is_polled() const { return has_own_work() && !communicator->resident(); }
    [[nodiscard]] bool hands_over() const { return !work.handed_over.empty(); }
  };

  struct Launch {
    std::vector<Part*> parts;
    std::function<void()> join;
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
  bool attempt_on_device(const std::vector<Part*>& parts, const Step& step) {
    return attempt(*parts.front(), [&] {
      const DeviceScope scope(parts.front()->communicator->device());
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
    attempt_on_device({&*with_gpu}, [&] { pins_ = pin_all(std::move(ranges)); });
    throw_first_error();
  }

  void launch_kernels(bool beside_others) {
    std::map<int, std::vector<Part*>> by_device;
    for (Part& part : parts_) {
      if (part.is_resident()) by_device[part.communicator->device()].push_back(&part);
    }
    const bool alone = !beside_others && std::ranges::none_of(parts_, &Part::hands_over) &&
                       std::ranges::none_of(parts_, &Part::is_polled);
    for (const auto& [device, parts] : by_device) {
      std::vector<device::Submission> submissions;
      for (Part* part : parts)
        submissions.push_back({part->communicator->resident(), &part->work.own});
      Launch launch{parts};
      if (attempt_on_device(parts,
                            [&] { launch.join = device::launch_resident(submissions, alone); })) {
        launches_.push_back(std::move(launch));
      }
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
      attempt_on_device({&part}, [&] { part.communicator->await(part.work.streams); });
    }
  }

  std::vector<Part> parts_;
  std::vector<std::shared_ptr<void>> pins_;
  std::vector<Launch> launches_;
  std::optional<Error> first_error_;
};

}  // namespace

void run_group(GroupOperations operations, const std::function<void()>& launch_others) {
  GroupRun(std::move(operations)).run(launch_others);
}

}  // namespace venturi
