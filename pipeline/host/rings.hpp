// The host executor's staging: the slots at this rank's ends of its rings.
#pragma once

#include <array>
#include <deque>
#include <span>

#include "codec/job.hpp"
#include "pipeline/geometry.hpp"
#include "pipeline/link.hpp"

namespace venturi {

class HostRings {
 public:
  /// A slot that a step encodes into. It is free again once all its sends are done.
  struct OutSlot {
    u8* data = nullptr;
    size_t users = 0;
  };

  HostRings(const Geometry& geometry, MemorySpace space, Link& link);

  /// Lets `frames` more arrive on a ring.
  void expect(RingId ring, u64 frames);
  [[nodiscard]] bool has_frame(RingId ring) const;
  /// The oldest frame not yet taken. It keeps its slot until release().
  codec::Operand take(RingId ring);
  /// Frees the slot of the oldest frame that was taken.
  void release(RingId ring);
  void on_received(RingId ring, size_t bytes);

  [[nodiscard]] bool has_room(RingId ring) const;
  OutSlot& claim(RingId ring);
  /// Sends a claimed slot to each ring among `sinks`, and returns how many there are.
  size_t publish(OutSlot& slot, size_t bytes, std::span<const Port> sinks);
  void on_sent(RingId ring);

  [[nodiscard]] bool is_sending_to(int peer) const;
  [[nodiscard]] bool is_sending() const { return sends_in_flight_ > 0; }
  [[nodiscard]] size_t bytes() const { return memory_.size(); }
  void abandon_memory() { memory_.abandon(); }

 private:
  static constexpr size_t depth = Geometry::slots_per_ring;

  /// Counts of frames, each at most the one before it.
  struct Incoming {
    u64 expected = 0, posted = 0, arrived = 0, taken = 0, released = 0;
    std::array<size_t, depth> frame_bytes{};
  };

  struct Outgoing {
    u64 claimed = 0;
    std::array<OutSlot, depth> slots;
    std::deque<OutSlot*> in_flight;  ///< These may be another ring's slots.
  };

  [[nodiscard]] u8* slot_at(size_t ring_index, u64 sequence) const;
  void post_receives(RingId ring);

  Geometry geometry_;
  Link& link_;
  Block memory_;
  std::vector<Incoming> incoming_;
  std::vector<Outgoing> outgoing_;
  size_t sends_in_flight_ = 0;
};

}  // namespace venturi
