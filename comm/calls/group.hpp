// The calls that a thread has made since its outermost group start.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "comm/calls/group_run.hpp"

namespace venturi {

class Group {
 public:
  /// The calling thread's.
  static Group& current();

  void start() { ++depth_; }

  /// The outermost end runs the group. It throws the first error once nothing is running any more.
  void end();

  /// Runs `add`, which adds to the group, between a start and an end. If it throws, so does the
  /// outermost end, without running anything.
  void call(const std::function<void()>& add);

  void add(const std::shared_ptr<Communicator>& communicator, const Operation& operation);

  /// Creations wait for each other, so several in one group each run on a thread of their own. But
  /// those that split one `parent` run in order.
  void add_creation(std::function<void()> create, const Communicator* parent = nullptr);

 private:
  struct Creation {
    std::function<void()> create;
    const Communicator* parent;
  };

  static void run_creations(const std::vector<Creation>& creations);

  int depth_ = 0;
  GroupOperations batches_;
  std::vector<Creation> creations_;
  std::optional<Error> refusal_;
};

}  // namespace venturi
