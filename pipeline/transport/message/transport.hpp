// The host executor's staging: the slots at this rank's ends of its rings.
//
// A frame is never copied. All the rings that it goes to share the slot that it was encoded in or
// that it arrived in, and a loop passes that slot on.
#pragma once

#include <array>
#include <deque>
#include <optional>

#include "base/trace.hpp"
#include "codec/job.hpp"
#include "pipeline/engine/timeline.hpp"
#include "pipeline/plan/geometry.hpp"
#include "pipeline/transport/message/link.hpp"
#include "pipeline/transport/message/staging.hpp"

namespace venturi {

class HostRings {
 public:
  struct Slot {
    u8* data = nullptr;
    size_t frame_bytes = 0;
    size_t users = 0;
    std::optional<RingId> receives_from;
  };

  HostRings(const Geometry& geometry, MemorySpace space, Link& link, Timeline& timeline);

  static size_t footprint(const Geometry& geometry) {
    return (2 * geometry.rings() + geometry.loops()) * geometry.ring_bytes();
  }

  /// Between these the slots have memory. No frame may be left in one at the end.
  void begin_call();
  void end_call() { memory_.give_back(); }

  /// Lets `frames` more arrive on a ring.
  void expect(RingId ring, u64 frames);
  [[nodiscard]] bool has_frame(RingId ring) const;
  [[nodiscard]] bool has_room(RingId ring) const;

  // The caller holds these two slots until release().
  Slot& take(RingId ring);   ///< With the oldest frame not yet taken.
  Slot& claim(RingId ring);  ///< To encode into.

  /// Puts the frame of a held slot in a ring.
  void put(Slot& slot, RingId ring);
  void release(Slot& slot);

  void on_received(RingId ring, size_t bytes);
  void on_sent(RingId ring);

  [[nodiscard]] bool is_sending_to(int peer) const;
  [[nodiscard]] bool is_sending() const { return sends_in_flight_ > 0; }
  [[nodiscard]] size_t bytes() const { return memory_.bytes(); }
  void abandon_memory() { memory_.abandon(); }

 private:
  static constexpr size_t depth = Geometry::usual_slots;

  struct Incoming {
    /// Counts of frames, none ahead of the one before it.
    u64 expected = first_sequence, posted = first_sequence, arrived = first_sequence;
    std::array<Slot, depth> slots;  ///< A loop has none.
    std::deque<Slot*> frames;
  };

  struct Send {
    Slot* slot;
    trace::Range range;
  };

  struct Outgoing {
    u64 claimed = first_sequence;
    std::array<Slot, depth> slots;
    std::deque<Send> in_flight;
    TransferTimer timer;
  };

  void post_receives(RingId ring);

  Geometry geometry_;
  Link& link_;
  Timeline& timeline_;
  Staging memory_;
  std::vector<Incoming> incoming_;
  std::vector<Outgoing> outgoing_;
  size_t sends_in_flight_ = 0;
};

}  // namespace venturi
