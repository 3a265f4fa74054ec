#include "comm/api/handles.hpp"

#include <algorithm>
#include <map>

#include "base/per_thread.hpp"
#include "codec/catalog.hpp"

namespace venturi {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<venturiComm_t, std::shared_ptr<Communicator>> alive;
  uintptr_t issued = 0;
};

/// Never destroyed: at exit CUDA and MPI may be gone before the communicators that a program left.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

std::shared_ptr<Communicator> look_up(venturiComm_t handle) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().alive.find(handle);
  return found == registry().alive.end() ? nullptr : found->second;
}

std::string& thread_error() { return of_this_thread<std::string, struct ThreadError>(); }

OptionOverrides overrides_in(const venturiConfig_t& config) {
  OptionOverrides overrides;
  if (config.link != nullptr) overrides.link = config.link;
  if (config.codec != nullptr) overrides.codec = config.codec;
  if (config.memory != nullptr) overrides.memory = config.memory;
  if (config.timeoutSeconds != 0) overrides.timeout = concat(std::max(config.timeoutSeconds, 0.0));
  if (config.chunkBytes != 0) overrides.chunk_bytes = concat(config.chunkBytes);
  if (config.stagingBytes != 0) overrides.staging_bytes = concat(config.stagingBytes);
  if (config.maxSms != 0) overrides.max_sms = concat(config.maxSms);
  if (config.linkGbps != 0) overrides.link_gbps = concat(config.linkGbps);
  if (config.deterministic != 0) overrides.deterministic = config.deterministic > 0 ? "on" : "off";
  if (config.verify != 0) overrides.verify = config.verify > 0 ? "on" : "off";
  if (config.historyBytes != 0) overrides.history_bytes = concat(config.historyBytes);
  if (config.historyMemory != nullptr) overrides.history_memory = config.historyMemory;
  return overrides;
}

/// An older program's config is shorter. A newer one's may not set what this release lacks.
std::string objection_to(const venturiConfig_t& config) {
  constexpr size_t first_size = offsetof(venturiConfig_t, maxSms) + sizeof(size_t);
  constexpr size_t plausible_size = 4 * kib;
  if (config.size < first_size || config.size > plausible_size) {
    return concat("the config's size is ", config.size, "; start from VENTURI_CONFIG_INITIALIZER");
  }
  const std::span bytes(reinterpret_cast<const u8*>(&config), config.size);
  const auto unknown = bytes.subspan(std::min(config.size, sizeof(config)));
  const bool sets_unknown = std::ranges::any_of(unknown, [](u8 byte) { return byte != 0; });
  return sets_unknown ? "the config sets an option that this release does not have" : "";
}

}  // namespace

venturiComm_t register_communicator(std::shared_ptr<Communicator> communicator) {
  const std::lock_guard lock(registry().mutex);
  auto* const handle = reinterpret_cast<venturiComm_t>(++registry().issued * alignof(max_align_t));
  registry().alive.emplace(handle, std::move(communicator));
  return handle;
}

std::shared_ptr<Communicator> find_communicator(venturiComm_t handle) {
  if (auto communicator = look_up(handle)) return communicator;
  throw Error(Status::invalid_argument, handle == nullptr
                                            ? "the communicator is a null pointer"
                                            : "the communicator was destroyed, or never created");
}

void unregister_communicator(venturiComm_t handle) {
  const std::lock_guard lock(registry().mutex);
  registry().alive.erase(handle);
}

std::function<Options()> options_reader(const venturiConfig_t* config) {
  venturiConfig_t known = VENTURI_CONFIG_INITIALIZER;
  const std::string objection = config == nullptr ? "" : objection_to(*config);
  if (config != nullptr && objection.empty()) {
    std::memcpy(&known, config, std::min(config->size, sizeof(known)));
  }
  return [objection, overrides = overrides_in(known)] {
    if (!objection.empty()) throw Error(Status::invalid_argument, objection);
    return resolve_options(overrides);
  };
}

venturiResult_t report_current_error(const char* function, venturiComm_t handle) noexcept {
  try {
    const Error error = current_error();
    thread_error() = concat(function, ": ", error.what());
    if (const auto communicator = look_up(handle)) communicator->set_last_error(thread_error());
    return static_cast<venturiResult_t>(error.status());
  } catch (...) {
    return venturiSystemError;
  }
}

const char* last_error_text(venturiComm_t handle) noexcept {
  try {
    auto& text = of_this_thread<std::string, struct ErrorText>();
    const auto communicator = look_up(handle);
    text = communicator ? communicator->last_error() : thread_error();
    return text.c_str();
  } catch (...) {
    return "out of host memory";
  }
}

}  // namespace venturi
