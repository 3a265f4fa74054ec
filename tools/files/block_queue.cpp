#include "tools/files/block_queue.hpp"

namespace venturi::files {

// One more worker than threads has its block read or written meanwhile.
BlockQueue::BlockQueue(MemorySpace space, size_t max_bytes, size_t threads)
    : space_(space), max_bytes_(max_bytes), most_workers_(threads > 1 ? threads + 1 : 1) {
  workers_.emplace_back(space, max_bytes);
}

BlockQueue::Worker& BlockQueue::next_worker() {
  if (running_.size() == most_workers_) end_oldest();
  const size_t index = started_ % most_workers_;
  return index < workers_.size() ? workers_[index] : workers_.emplace_back(space_, max_bytes_);
}

// With both policies, a process that may start no more threads does the work itself.
void BlockQueue::start(std::function<Ending()> work) {
  using enum std::launch;
  running_.push_back(std::async(most_workers_ > 1 ? async | deferred : deferred, std::move(work)));
  ++started_;
}

void BlockQueue::finish() {
  while (!running_.empty()) end_oldest();
}

void BlockQueue::end_oldest() {
  try {
    running_.front().get()();
  } catch (...) {
    running_.clear();
    throw;
  }
  running_.pop_front();
}

}  // namespace venturi::files
