#include "base/helper_threads.hpp"

#include <condition_variable>
#include <deque>
#include <thread>

namespace venturi {
namespace {

class Helpers {
 public:
  std::future<void> run(std::function<void()> call) {
    const std::lock_guard lock(mutex_);
    if (idle_ == calls_.size()) {
      std::thread([this] { serve(); }).detach();
      ++idle_;
    }
    posted_.notify_one();
    return calls_.emplace_back(Call{std::move(call)}).done.get_future();
  }

 private:
  struct Call {
    std::function<void()> function;
    std::promise<void> done;
  };

  [[noreturn]] void serve() {
    for (std::unique_lock lock(mutex_);;) {
      posted_.wait(lock, [&] { return !calls_.empty(); });
      Call call = std::move(calls_.front());
      calls_.pop_front();
      --idle_;
      lock.unlock();
      std::exception_ptr error;
      try {
        call.function();
      } catch (...) {
        error = std::current_exception();
      }
      call.function = {};
      lock.lock();
      ++idle_;  // Before the caller can come again.
      error ? call.done.set_exception(error) : call.done.set_value();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<Call> calls_;
  size_t idle_ = 0;
};

}  // namespace

std::future<void> run_on_helper_thread(std::function<void()> call) {
  static auto* const helpers = new Helpers;  // Its threads never end.
  return helpers->run(std::move(call));
}

}  // namespace venturi
