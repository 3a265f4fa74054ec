#include "tests/differential/nccl_watchdog.hpp"

#include <cstdlib>
#include <fstream>
#include <future>

#include "base/error.hpp"

namespace venturi::differential {

using namespace std::chrono_literals;

Watchdog::Watchdog(double limit_seconds, std::filesystem::path stop_file, Duties duties)
    : deadline_(limit_seconds),
      stop_file_(std::move(stop_file)),
      duties_(std::move(duties)),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

void Watchdog::enter(int thread, Text place) {
  const std::lock_guard lock(mutex_);
  places_.at(thread) = std::move(place);
  deadline_.restart();
}

void Watchdog::set_limit(double seconds) {
  const std::lock_guard lock(mutex_);
  deadline_ = Deadline(seconds);
}

void Watchdog::fail(int thread, const std::string& cause) {
  mutex_.lock();
  const Text& place = places_.at(thread);
  duties_.report(place ? concat(cause, ", in ", place()) : cause);
  stop_job();
}

void Watchdog::watch(const std::stop_token& stop) {
  for (; !stop.stop_requested(); std::this_thread::sleep_for(50ms)) {
    const std::lock_guard lock(mutex_);
    if (deadline_.expired()) {
      report_places(concat("stuck for ", deadline_.limit_seconds(), " s in "));
      stop_job();
    }
    if (std::filesystem::exists(stop_file_)) {
      report_places("was in ");
      stop_job();
    }
  }
}

void Watchdog::report_places(const std::string& verb) {
  for (const Text& place : places_) {
    if (place) duties_.report(verb + place());
  }
}

// mpirun kills the other ranks when one exits, so they get time for each stage.
void Watchdog::stop_job() {
  std::ofstream{stop_file_}.close();
  std::this_thread::sleep_for(300ms);
  const std::future<void> ended = std::async(std::launch::async, duties_.end_kernels);
  ended.wait_for(5s);
  std::this_thread::sleep_for(700ms);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace venturi::differential
