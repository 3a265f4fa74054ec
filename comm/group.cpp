#include "comm/group.hpp"

#include <future>
#include <utility>

#include "comm/requests.hpp"

namespace venturi {
namespace {

/// Runs `step`. If it throws, that becomes the communicator's last error, and the group's first.
template <class Step>
bool attempt(Communicator& communicator, std::optional<Error>& first_error, Step step) {
  try {
    step();
    return true;
  } catch (...) {
    const Error error = current_error();
    communicator.set_last_error(error.what());
    if (!first_error) first_error = error;
    return false;
  }
}

/// One thread may drive several ranks, so their lanes must advance side by side.
void poll_to_the_end(std::vector<Communicator*> running, std::optional<Error>& first_error) {
  for (Deadline idle(0); !running.empty();) {
    bool progressed = false;
    std::erase_if(running, [&](Communicator* communicator) {
      auto progress = HostExecutor::Progress::done;
      attempt(*communicator, first_error, [&] { progress = communicator->poll(); });
      progressed = progressed || progress != HostExecutor::Progress::none;
      return progress == HostExecutor::Progress::done;
    });
    if (progressed) {
      idle.restart();
    } else {
      idle.pause();
    }
  }
}

}  // namespace

Group& Group::current() {
  thread_local Group group;
  return group;
}

void Group::end() {
  if (depth_ == 0) throw Error(Status::invalid_usage, "no group was started on this thread");
  if (--depth_ > 0) return;
  Batches batches = std::exchange(batches_, {});
  const auto creations = std::exchange(creations_, {});
  if (const std::optional<Error> refusal = std::exchange(refusal_, std::nullopt)) {
    throw Error(*refusal);
  }
  run_creations(creations);
  run_batches(batches);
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

void Group::add_creation(std::function<void()> create) { creations_.push_back(std::move(create)); }

void Group::run_creations(const std::vector<std::function<void()>>& creations) {
  if (creations.size() == 1) return creations.front()();
  std::vector<std::future<void>> running;
  running.reserve(creations.size());
  for (const auto& create : creations) running.push_back(std::async(std::launch::async, create));
  for (std::future<void>& creation : running) creation.get();
}

void Group::run_batches(Batches& batches) {
  std::optional<Error> first_error;
  std::vector<std::unique_lock<std::mutex>> locks;
  Batches handed_over;
  for (auto& batch : batches) {
    Communicator& communicator = *batch.first;
    locks.push_back(communicator.lock());
    attempt(communicator, first_error, [&] {
      pair_with_self(communicator.rank(), batch.second);
      if (communicator.hands_over(batch.second)) handed_over.insert(batch);
    });
  }
  if (first_error) throw Error(*first_error);

  if (!handed_over.empty()) {
    group_handovers([&] {
      for (auto& batch : handed_over) {
        attempt(*batch.first, first_error, [&] { batch.first->hand_over(batch.second); });
      }
    });
  }
  std::vector<Communicator*> running;
  for (auto& batch : batches) {
    if (!handed_over.contains(batch.first) &&
        attempt(*batch.first, first_error, [&] { batch.first->begin(std::move(batch.second)); })) {
      running.push_back(batch.first.get());
    }
  }
  poll_to_the_end(running, first_error);
  if (first_error) throw Error(*first_error);
}

}  // namespace venturi
