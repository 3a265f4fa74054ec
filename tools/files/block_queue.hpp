// Works on several blocks at once, each with a coder of its own, and gives them back in order.
#pragma once

#include <deque>
#include <functional>
#include <future>
#include <vector>

#include "tools/files/frame_coder.hpp"

namespace venturi::files {

class BlockQueue {
 public:
  struct Worker {
    FrameCoder coder;
    std::vector<u8> input;
    std::vector<u8> base;  ///< Empty, or as long as the block.

    Worker(MemorySpace space, size_t max_bytes) : coder(space, max_bytes) {}
  };

  /// Runs on the calling thread, once those of all earlier blocks have.
  using Ending = std::function<void()>;

  /// With one of `threads`, the calling thread does all the work. Workers are made as they are
  /// needed.
  BlockQueue(MemorySpace space, size_t max_bytes, size_t threads);

  /// The one for the next start(). It may first end the oldest block.
  Worker& next_worker();

  /// `work` may use that worker, and so may the ending that it returns.
  void start(std::function<Ending()> work);

  /// Ends all blocks. After an error it drops those that follow.
  void finish();

 private:
  void end_oldest();

  MemorySpace space_;
  size_t max_bytes_;
  size_t most_workers_;
  std::deque<Worker> workers_;
  size_t started_ = 0;
  std::deque<std::future<Ending>> running_;  ///< Last, so that they end before their workers.
};

}  // namespace venturi::files
