// Ends a job that hangs or has failed, once every rank has said where it is.
#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <mutex>

#include "base/waiting.hpp"

namespace venturi::differential {

class Watchdog {
 public:
  using Text = std::function<std::string()>;

  struct Duties {
    std::function<void(const std::string&)> report;
    std::function<void()> end_kernels;  ///< An exit with kernels running can harm MPS.
  };

  /// The ranks tell each other to stop by making `stop_file`.
  Watchdog(double limit_seconds, std::filesystem::path stop_file, Duties duties);

  /// Notes progress, and where thread 0 or 1 is now. Never returns once the job is stopping.
  void enter(int thread, Text place);
  void leave(int thread) { enter(thread, nullptr); }

  void set_limit(double seconds);

  [[noreturn]] void fail(int thread, const std::string& cause);

 private:
  void watch(const std::stop_token& stop);
  void report_places(const std::string& verb);
  [[noreturn]] void stop_job();

  std::mutex mutex_;  ///< Held for ever by whoever stops the job.
  Deadline deadline_;
  std::filesystem::path stop_file_;
  Duties duties_;
  std::array<Text, 2> places_;
  std::jthread thread_;
};

}  // namespace venturi::differential
