#include "dropin/nccl/registry.hpp"

#include <unistd.h>

#include <algorithm>
#include <shared_mutex>
#include <thread>

namespace venturi::dropin {
namespace {

struct Registry {
  std::shared_mutex mutex;
  std::map<ncclComm_t, std::shared_ptr<Wrapper>> by_handle;
  std::atomic<pid_t> process = 0;  ///< The one that has communicators. A forked child has not.
};

/// Never destroyed, since programs end communicators from their own static destructors.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

std::vector<std::shared_ptr<Wrapper>> all_wrappers() {
  const std::shared_lock lock(registry().mutex);
  std::vector<std::shared_ptr<Wrapper>> all;
  all.reserve(registry().by_handle.size());
  for (const auto& [handle, wrapper] : registry().by_handle) all.push_back(wrapper);
  return all;
}

[[noreturn]] void watch() {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(250))) {
    for (const std::shared_ptr<Wrapper>& wrapper : all_wrappers()) wrapper->log_trouble();
    Observer::collect_all();
  }
}

// Peers drain their communicators in another order, so none stops before all are through.
void drain_all(bool for_good) {
  if (registry().process != getpid()) return;
  Observer::collect_all();
  std::vector<std::shared_ptr<Communicator>> communicators;
  for (const std::shared_ptr<Wrapper>& wrapper : all_wrappers()) {
    wrapper->log_trouble();
    if (auto communicator = wrapper->communicator()) communicators.push_back(communicator);
  }
  for (const auto& communicator : communicators) communicator->drain();
  for (const auto& communicator : communicators) communicator->rest(for_good);
}

/// After the program's exit handlers, which may wait for a stream or launch a graph.
[[gnu::destructor]] void at_unloading() { drain_all(true); }

}  // namespace

/// For venturi.stats().
extern "C" void venturiUpdateFigures() noexcept {
  Observer::collect_all();
  for (const std::shared_ptr<Wrapper>& wrapper : all_wrappers()) wrapper->communicator();
}

std::shared_ptr<Wrapper> find_wrapper(ncclComm_t handle) {
  const std::shared_lock lock(registry().mutex);
  const auto found = registry().by_handle.find(handle);
  return found == registry().by_handle.end() ? nullptr : found->second;
}

bool has_wrappers_besides(const Wrapper& wrapper) {
  return std::ranges::any_of(all_wrappers(),
                             [&](const auto& one) { return one.get() != &wrapper; });
}

void enlist(const std::shared_ptr<Wrapper>& wrapper) {
  const std::lock_guard lock(registry().mutex);
  registry().by_handle[wrapper->handle()] = wrapper;
}

bool delist(const std::shared_ptr<Wrapper>& wrapper) {
  const std::lock_guard lock(registry().mutex);
  return std::erase_if(registry().by_handle,
                       [&](const auto& entry) { return entry.second == wrapper; }) > 0;
}

void watch_wrappers() {
  static std::once_flag started;
  try {
    std::call_once(started, [] { std::thread(watch).detach(); });
  } catch (const std::system_error& error) {
    // The other ranks go on, so this one must too.
    say_once(LogLevel::warn, concat("failures will be logged only when asked for: ", error.what()));
  }
}

void drain_at_exit() {
  registry().process = getpid();
  static std::once_flag registered;
  std::call_once(registered, [] { std::atexit([] { drain_all(false); }); });
}

}  // namespace venturi::dropin
