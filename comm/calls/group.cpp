#include "comm/calls/group.hpp"

#include <algorithm>
#include <future>
#include <utility>

#include "base/per_thread.hpp"

namespace venturi {

Group& Group::current() { return of_this_thread<Group>(); }

void Group::end() {
  if (depth_ == 0) throw Error(Status::invalid_usage, "no group was started on this thread");
  if (--depth_ > 0) return;
  GroupOperations batches = std::exchange(batches_, {});
  const auto creations = std::exchange(creations_, {});
  if (const std::optional<Error> refusal = std::exchange(refusal_, std::nullopt)) {
    throw Error(*refusal);
  }
  run_creations(creations);
  run_group(std::move(batches));
}

void Group::call(const std::function<void()>& add) {
  start();
  try {
    add();
  } catch (...) {
    if (!refusal_) refusal_ = current_error();
    if (depth_ > 1) {
      --depth_;
      throw;
    }
  }
  end();
}

void Group::add(const std::shared_ptr<Communicator>& communicator, const Operation& operation) {
  batches_[communicator].push_back(operation);
}

void Group::add_creation(std::function<void()> create, const Communicator* parent) {
  const auto earlier = std::ranges::find(creations_, parent, &Creation::parent);
  if (parent == nullptr || earlier == creations_.end()) {
    creations_.push_back({std::move(create), parent});
    return;
  }
  earlier->create = [first = std::move(earlier->create), second = std::move(create)] {
    first();
    second();
  };
}

void Group::run_creations(const std::vector<Creation>& creations) {
  if (creations.size() == 1) return creations.front().create();
  std::vector<std::future<void>> running;
  running.reserve(creations.size());
  for (const Creation& creation : creations) {
    running.push_back(std::async(std::launch::async, creation.create));
  }
  for (std::future<void>& creation : running) creation.get();
}

}  // namespace venturi
