#include "dropin/nccl/stock.hpp"

#include <utility>

#include "base/per_thread.hpp"
#include "dropin/common.hpp"

namespace venturi::dropin {
namespace {

thread_local bool is_inside = false;

/// Like NCCL's, it is the process's: one thread may see an error, and another ask for its text.
struct LastError {
  std::mutex mutex;
  std::string text;

  static LastError& instance() {
    static auto* const error = new LastError;
    return *error;
  }

  void set(std::string message) {
    const std::lock_guard lock(mutex);
    text = std::move(message);
  }
};

}  // namespace

Inside::Inside() : nested_(std::exchange(is_inside, true)) {}

Inside::~Inside() { is_inside = nested_; }

Word find_stock(const char* name, std::atomic<void*>& found) noexcept {
  LogLevel level = LogLevel::warn;
  try {
    if (found.load() != nullptr) return ncclSuccess;
    const SharedLibrary& library = nccl().library;
    level = LogLevel::info;  // JAX tries functions that its NCCL may lack, and goes on without.
    found = library.find<void>(name);
    return ncclSuccess;
  } catch (...) {
    return report(current_error(), level);
  }
}

ncclResult_t report(const Error& error, LogLevel level) noexcept {
  say_once(level, error.what());
  LastError::instance().set(concat("Venturi: ", error.what()));
  return static_cast<ncclResult_t>(error.status());
}

const char* own_last_error() noexcept {
  try {
    auto& copy = of_this_thread<std::string, LastError>();
    const std::lock_guard lock(LastError::instance().mutex);
    copy = LastError::instance().text;
    return copy.empty() ? nullptr : copy.c_str();
  } catch (...) {
    return "out of host memory";
  }
}

ncclResult_t from_stock(ncclResult_t result) noexcept {
  if (has_failed(result)) LastError::instance().set({});
  return result;
}

}  // namespace venturi::dropin
