// A stand-in for NCCL between threads, as strict as NCCL may be: a rank's rounds run one at a time,
// and a transfer moves only while it is in the current round at both its ends.
#pragma once

#include <algorithm>
#include <deque>
#include <mutex>
#include <thread>

#include "base/error.hpp"
#include "base/waiting.hpp"
#include "pipeline/transport/nccl/round_link.hpp"

namespace venturi::test {

class OrderedFabric {
 public:
  /// With `blocking`, a launch returns only when its round is done, as under CUDA_LAUNCH_BLOCKING.
  OrderedFabric(int ranks, bool blocking)
      : queues_(static_cast<size_t>(ranks)), blocking_(blocking) {}

  std::unique_ptr<RoundLauncher> transport(int rank) {
    return std::make_unique<Transport>(*this, rank);
  }

 private:
  struct Queue {
    std::deque<std::vector<Transfer>> rounds;  ///< What is left of each.
    size_t finished = 0;
  };

  class Transport final : public RoundLauncher {
   public:
    Transport(OrderedFabric& fabric, int rank) : fabric_(fabric), rank_(rank) {}

    void launch(std::span<const Transfer> round) override {
      {
        const std::lock_guard lock(fabric_.mutex_);
        fabric_.queue(rank_).rounds.emplace_back(round.begin(), round.end());
      }
      ++launched_;
      for (const Deadline deadline(20); fabric_.blocking_ && finished() < launched_;
           deadline.pause()) {
        if (deadline.expired()) throw Error(Status::internal_error, "a launch blocks for ever");
      }
    }

    bool retire() override {
      const bool done = finished() > retired_;
      if (done) ++retired_;
      return done;
    }

    void abort() noexcept override {
      const std::lock_guard lock(fabric_.mutex_);
      fabric_.queue(rank_).rounds.clear();
    }

   private:
    size_t finished() {
      const std::lock_guard lock(fabric_.mutex_);
      for (int rank = 0; rank < std::ssize(fabric_.queues_); ++rank) fabric_.advance(rank);
      return fabric_.queue(rank_).finished;
    }

    OrderedFabric& fabric_;
    int rank_;
    size_t launched_ = 0;
    size_t retired_ = 0;
  };

  Queue& queue(int rank) { return queues_[static_cast<size_t>(rank)]; }

  /// Like NCCL, it knows nothing of channels: the first send meets the first receive.
  bool deliver(int sender, const Transfer& send) {
    if (send.source == nullptr || queue(send.ring.peer).rounds.empty()) return false;
    std::vector<Transfer>& theirs = queue(send.ring.peer).rounds.front();
    const auto receive = std::ranges::find_if(theirs, [&](const Transfer& transfer) {
      return transfer.destination != nullptr && transfer.ring.peer == sender;
    });
    if (receive == theirs.end()) return false;
    if (receive->bytes != send.bytes) throw Error(Status::internal_error, "the sizes differ");
    std::memcpy(receive->destination, send.source, send.bytes);
    theirs.erase(receive);
    return true;
  }

  void advance(int rank) {
    Queue& own = queue(rank);
    for (; !own.rounds.empty(); own.rounds.pop_front(), ++own.finished) {
      std::erase_if(own.rounds.front(), [&](const Transfer& send) { return deliver(rank, send); });
      if (!own.rounds.front().empty()) return;
    }
  }

  std::mutex mutex_;
  std::vector<Queue> queues_;
  bool blocking_;
};

}  // namespace venturi::test
