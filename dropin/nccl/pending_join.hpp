// A non-blocking communicator's calls are launched later, by a thread of NCCL's, and the program
// asks for its state until they are. Only then may its streams wait for our part of the same group.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace venturi::dropin {

class Wrapper;

/// The group's communicators share it. Any thread may use it.
class PendingJoin {
 public:
  PendingJoin(std::function<void()> join, std::vector<std::weak_ptr<Wrapper>> forwarded_on)
      : join_(std::move(join)), forwarded_on_(std::move(forwarded_on)) {}

  /// Joins if NCCL has launched, and returns whether that is done by now.
  bool try_to_finish();

 private:
  std::mutex mutex_;
  std::function<void()> join_;
  std::vector<std::weak_ptr<Wrapper>> forwarded_on_;
};

}  // namespace venturi::dropin
