#include "comm/api/api_group.hpp"

#include <algorithm>
#include <future>
#include <utility>

#include "base/per_thread.hpp"

namespace venturi {

ApiGroup& ApiGroup::current() { return of_this_thread<ApiGroup>(); }

void ApiGroup::end() {
  if (depth == 0) throw Error(Status::invalid_usage, "no group was started on this thread");
  if (--depth > 0) return;
  GroupOperations batches = std::exchange(operations, {});
  const auto creations = std::exchange(creations_, {});
  if (const std::optional<Error> error = std::exchange(refusal, std::nullopt)) throw Error(*error);
  run_creations(creations);
  run_group(std::move(batches));
}

void ApiGroup::call(const std::function<void()>& add) {
  start();
  try {
    add();
  } catch (...) {
    refuse(current_error());
    if (depth > 1) {
      --depth;
      throw;
    }
  }
  end();
}

void ApiGroup::add_creation(std::function<void()> create, const Communicator* parent) {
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

void ApiGroup::run_creations(const std::vector<Creation>& creations) {
  if (creations.size() == 1) return creations.front().create();
  std::vector<std::future<void>> running;
  running.reserve(creations.size());
  for (const Creation& creation : creations) {
    running.push_back(std::async(std::launch::async, creation.create));
  }
  for (std::future<void>& creation : running) creation.get();
}

}  // namespace venturi
