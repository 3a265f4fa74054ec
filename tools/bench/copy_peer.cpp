// The peer of the shm and p2p links: plain pipelined copies, by the copy engines on a GPU, through
// a ring in the same kind of memory. Each rank has a ring from its left neighbour. For a collective
// each passes on an equal share of the bytes that have to move, and adds nothing.
#include <thread>

#include "base/atomics.hpp"
#include "base/device.hpp"
#include "pipeline/transport/ipc/segment.hpp"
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

size_t bytes_to_move(const support::Call& call) {
  using enum support::Pattern;
  const size_t to_the_others = call.bytes() * static_cast<size_t>(call.ranks - 1);
  if (call.pattern == allreduce) return 2 * to_the_others;
  if (call.pattern == gather || call.pattern == scatter) return to_the_others / call.blocks();
  if (call.pattern != alltoallv) return to_the_others;
  size_t bytes = 0;
  for (int to = 0; to < call.ranks; ++to) {
    for (const support::Piece& piece : call.pieces(to)) bytes += piece.from == to ? 0 : piece.bytes;
  }
  return bytes;
}

class CopyPeer final : public Transport {
 public:
  CopyPeer(Workbench& workbench, const World& world, bool in_device_memory)
      : rank_(world.rank), in_device_memory_(in_device_memory) {
    const int device =
        workbench.space() == MemorySpace::device ? find_devices().current : no_device;
    const size_t bytes = slots * slot_bytes;
    own_counters_ = make_shared_segment(counters_bytes, no_device);
    own_ring_ = in_device_memory ? make_device_segment(bytes) : make_shared_segment(bytes, device);
    const auto right = world.gather(std::array{own_counters_->handle(), own_ring_->handle()})
                           .at(static_cast<size_t>((world.rank + 1) % world.ranks));
    right_counters_ = attach_shared_segment(right[0], nullptr, 0, counters_bytes, no_device);
    right_ring_ = in_device_memory ? attach_device_segment(right[1], 0)
                                   : attach_shared_segment(right[1], nullptr, 0, bytes, device);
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

  [[nodiscard]] bool gives_result(const support::Call& call) const override {
    return call.pattern == support::Pattern::send || call.pattern == support::Pattern::sendrecv;
  }

  [[nodiscard]] bool works_in_place() const override { return false; }

  void run(const support::Call& call, const support::Buffers& buffers) override {
    const auto share = [&](int peer) {
      if (gives_result(call)) return peer == support::nobody ? 0 : call.bytes();
      return bytes_to_move(call) / static_cast<size_t>(call.ranks);
    };
    sender_->begin({const_cast<u8*>(buffers.input), call.bytes()}, share(call.receiver_of(rank_)));
    receiver_->begin({buffers.output, call.bytes()}, share(call.sender_to(rank_)));
    for (bool busy = true; busy; std::this_thread::yield()) {
      busy = sender_->advance();
      busy = receiver_->advance() || busy;
    }
  }

 private:
  int rank_;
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
