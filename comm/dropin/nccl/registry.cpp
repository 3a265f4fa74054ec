#include "comm/dropin/nccl/registry.hpp"

#include <unistd.h>

#include <algorithm>
#include <shared_mutex>
#include <thread>

namespace venturi::dropin {
namespace {

struct Registry {
  std::shared_mutex mutex;
  std::map<ncclComm_t, std::shared_ptr<Companion>> by_handle;
  std::atomic<pid_t> process = 0;  ///< The one that has communicators. A forked child has not.
};

/// Never destroyed, since programs end communicators from their own static destructors.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

std::vector<std::shared_ptr<Companion>> all_companions() {
  const std::shared_lock lock(registry().mutex);
  std::vector<std::shared_ptr<Companion>> all;
  all.reserve(registry().by_handle.size());
  for (const auto& [handle, companion] : registry().by_handle) all.push_back(companion);
  return all;
}

[[noreturn]] void watch() {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(250))) {
    for (const std::shared_ptr<Companion>& companion : all_companions()) companion->log_trouble();
  }
}

// Peers drain their communicators in another order, so none stops before all are through.
void drain_all(bool for_good) {
  if (registry().process != getpid()) return;
  std::vector<std::shared_ptr<Communicator>> communicators;
  for (const std::shared_ptr<Companion>& companion : all_companions()) {
    companion->log_trouble();
    if (auto communicator = companion->communicator()) communicators.push_back(communicator);
  }
  for (const auto& communicator : communicators) communicator->drain();
  for (const auto& communicator : communicators) communicator->rest(for_good);
}

/// After the program's exit handlers, which may wait for a stream or launch a graph.
[[gnu::destructor]] void at_unloading() { drain_all(true); }

}  // namespace

std::shared_ptr<Companion> find_companion(ncclComm_t handle) {
  const std::shared_lock lock(registry().mutex);
  const auto found = registry().by_handle.find(handle);
  return found == registry().by_handle.end() ? nullptr : found->second;
}

bool has_companions_besides(const Companion& companion) {
  return std::ranges::any_of(all_companions(),
                             [&](const auto& one) { return one.get() != &companion; });
}

void enlist(const std::shared_ptr<Companion>& companion) {
  const std::lock_guard lock(registry().mutex);
  registry().by_handle[companion->handle()] = companion;
}

bool delist(const std::shared_ptr<Companion>& companion) {
  const std::lock_guard lock(registry().mutex);
  return std::erase_if(registry().by_handle,
                       [&](const auto& entry) { return entry.second == companion; }) > 0;
}

void watch_companions() {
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
