// The peer of the shm and p2p links: plain pipelined copies, by the copy engines on a GPU, through
// a ring in the same kind of memory. Each rank has a ring from its left neighbour. For an allreduce
// it passes on as many bytes as a rank of a ring allreduce sends, and adds nothing.
#include <thread>

#include "base/atomics.hpp"
#include "base/device.hpp"
#include "pipeline/links/segment.hpp"
#include "tools/bench/transport.hpp"
#include "tools/bench/world.hpp"

namespace venturi::bench {
namespace {

constexpr size_t slot_bytes = 4 * mib;
constexpr size_t slots = 8;
constexpr size_t counters_bytes = 64 * kib;

struct Counters {
  alignas(128) u64 filled;
  alignas(128) u64 emptied;
};

/// One end of a ring: copies start in order, and count in the ring once they are done.
class RingEnd {
 public:
  RingEnd(Workbench& workbench, u8* ring, Counters& counters, bool filling)
      : copier_(workbench.make_copier(slots)),
        ring_(ring),
        counters_(counters),
        filling_(filling) {}

  /// The next `total` bytes come from or go to `buffer`, which is gone through again if need be.
  void begin(std::span<u8> buffer, size_t total) {
    buffer_ = buffer;
    offset_ = 0;
    left_ = total;
  }

  /// Returns whether there is more to do.
  bool advance() {
    const u64 limit =
        filling_ ? load_acquire(counters_.emptied) + slots : load_acquire(counters_.filled);
    if (left_ > 0 && started_ != limit) {
      const size_t bytes = std::min({slot_bytes, left_, buffer_.size() - offset_});
      u8* slot = ring_ + started_ % slots * slot_bytes;
      u8* own = buffer_.data() + offset_;
      copier_->start(started_++ % slots, filling_ ? slot : own, filling_ ? own : slot, bytes);
      offset_ = (offset_ + bytes) % buffer_.size();
      left_ -= bytes;
    }
    if (finished_ != started_ && copier_->is_done(finished_ % slots)) {
      store_release(filling_ ? counters_.filled : counters_.emptied, ++finished_);
    }
    return left_ > 0 || finished_ != started_;
  }

 private:
  std::unique_ptr<Copier> copier_;
  u8* ring_;
  Counters& counters_;
  bool filling_;
  std::span<u8> buffer_;
  size_t offset_ = 0;
  size_t left_ = 0;
  u64 started_ = 0;
  u64 finished_ = 0;
};

class CopyPeer final : public Transport {
 public:
  CopyPeer(Workbench& workbench, const World& world, bool in_device_memory)
      : ranks_(static_cast<size_t>(world.ranks)), in_device_memory_(in_device_memory) {
    const int device =
        workbench.space() == MemorySpace::device ? find_devices().current : no_device;
    const size_t bytes = slots * slot_bytes;
    own_counters_ = make_shared_segment(counters_bytes, no_device);
    own_ring_ = in_device_memory ? make_device_segment(bytes) : make_shared_segment(bytes, device);
    const auto right = world.from_right(std::array{own_counters_->handle(), own_ring_->handle()});
    right_counters_ = attach_shared_segment(right[0], 0, counters_bytes, no_device);
    right_ring_ = in_device_memory ? attach_device_segment(right[1], 0)
                                   : attach_shared_segment(right[1], 0, bytes, device);
    World::barrier();
    sender_.emplace(workbench, right_ring_.get(),
                    *reinterpret_cast<Counters*>(right_counters_.get()), true);
    receiver_.emplace(workbench, own_ring_->data(),
                      *reinterpret_cast<Counters*>(own_counters_->data()), false);
  }

  [[nodiscard]] std::string name() const override { return "copies"; }

  [[nodiscard]] std::string description() const override {
    return std::string("plain pipelined copies through ") +
           (in_device_memory_ ? "device" : "shared") + " memory, which reduce nothing";
  }

  void run(const Exchange& exchange) override {
    const size_t bytes = exchange.count * element_bytes(exchange.type);
    const size_t moved = exchange.reduction ? 2 * bytes * (ranks_ - 1) / ranks_ : bytes;
    const auto share = [&](int peer) { return exchange.reduction || peer != nobody ? moved : 0; };
    sender_->begin({const_cast<u8*>(exchange.input), bytes}, share(exchange.to));
    receiver_->begin({exchange.output, bytes}, share(exchange.from));
    for (bool busy = true; busy; std::this_thread::yield()) {
      busy = sender_->advance();
      busy = receiver_->advance() || busy;
    }
  }

 private:
  size_t ranks_;
  bool in_device_memory_;
  std::unique_ptr<Segment> own_counters_;
  std::unique_ptr<Segment> own_ring_;
  std::shared_ptr<u8> right_counters_;
  std::shared_ptr<u8> right_ring_;
  std::optional<RingEnd> sender_;
  std::optional<RingEnd> receiver_;
};

}  // namespace

std::unique_ptr<Transport> make_copy_peer(Workbench& workbench, const World& world,
                                          bool in_device_memory) {
  return std::make_unique<CopyPeer>(workbench, world, in_device_memory);
}

}  // namespace venturi::bench
