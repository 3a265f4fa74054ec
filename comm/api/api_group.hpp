// A thread's group of the C API, which can also create communicators.
#pragma once

#include "comm/calls/group.hpp"

namespace venturi {

class ApiGroup : public Group {
 public:
  /// The calling thread's.
  static ApiGroup& current();

  /// The outermost end runs the group. It throws the first error once nothing is running any more.
  void end();

  /// Runs `add`, which adds to the group, between a start and an end. If it throws, so does the
  /// outermost end, without running anything.
  void call(const std::function<void()>& add);

  /// Creations wait for each other, so several in one group each run on a thread of their own. But
  /// those that split one `parent` run in order.
  void add_creation(std::function<void()> create, const Communicator* parent = nullptr);

 private:
  struct Creation {
    std::function<void()> create;
    const Communicator* parent;
  };

  static void run_creations(const std::vector<Creation>& creations);

  std::vector<Creation> creations_;
};

}  // namespace venturi
