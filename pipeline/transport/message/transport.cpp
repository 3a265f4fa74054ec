#include "pipeline/transport/message/transport.hpp"

namespace venturi {

HostRings::HostRings(const Geometry& geometry, MemorySpace space, Link& link, Timeline& timeline)
    : geometry_(geometry),
      link_(link),
      timeline_(timeline),
      memory_(space, footprint(geometry)),
      incoming_(geometry.rings() + geometry.loops()),
      outgoing_(incoming_.size()) {}

void HostRings::begin_call() {
  u8* const start = memory_.take();
  size_t placed = 0;
  const auto place = [&](std::array<Slot, depth>& slots) {
    for (Slot& slot : slots) slot.data = start + placed++ * geometry_.slot_bytes;
  };
  for (size_t ring = 0; ring < geometry_.rings(); ++ring) place(incoming_[ring].slots);
  for (Outgoing& out : outgoing_) place(out.slots);
}

void HostRings::post_receives(RingId ring) {
  Incoming& in = incoming_[geometry_.index_of(ring)];
  for (; in.posted != in.expected && in.slots[in.posted % depth].users == 0; ++in.posted) {
    Slot& slot = in.slots[in.posted % depth];
    slot.users = 1;
    slot.receives_from = ring;
    link_.receive(ring, slot.data, geometry_.slot_bytes);
  }
}

void HostRings::expect(RingId ring, u64 frames) {
  if (ring.peer == geometry_.rank) return;
  incoming_[geometry_.index_of(ring)].expected += frames;
  post_receives(ring);
}

bool HostRings::has_frame(RingId ring) const {
  return !incoming_[geometry_.index_of(ring)].frames.empty();
}

bool HostRings::has_room(RingId ring) const {
  const Outgoing& out = outgoing_[geometry_.index_of(ring)];
  return out.slots[out.claimed % depth].users == 0;
}

HostRings::Slot& HostRings::take(RingId ring) {
  auto& frames = incoming_[geometry_.index_of(ring)].frames;
  Slot& slot = *frames.front();
  frames.pop_front();
  return slot;
}

HostRings::Slot& HostRings::claim(RingId ring) {
  Outgoing& out = outgoing_[geometry_.index_of(ring)];
  Slot& slot = out.slots[out.claimed++ % depth];
  slot.users = 1;
  return slot;
}

void HostRings::put(Slot& slot, RingId ring) {
  ++slot.users;
  const size_t index = geometry_.index_of(ring);
  if (ring.peer == geometry_.rank) return incoming_[index].frames.push_back(&slot);
  outgoing_[index].in_flight.push_back({&slot, trace::Range(transfer_stage)});
  outgoing_[index].timer.on_send(slot.frame_bytes);
  ++sends_in_flight_;
  link_.send(ring, slot.data, slot.frame_bytes);
}

void HostRings::release(Slot& slot) {
  if (--slot.users == 0 && slot.receives_from) post_receives(*slot.receives_from);
}

void HostRings::on_received(RingId ring, size_t bytes) {
  Incoming& in = incoming_[geometry_.index_of(ring)];
  Slot& slot = in.slots[in.arrived++ % depth];
  slot.frame_bytes = bytes;
  in.frames.push_back(&slot);
}

void HostRings::on_sent(RingId ring) {
  Outgoing& out = outgoing_[geometry_.index_of(ring)];
  Slot& slot = *out.in_flight.front().slot;
  out.in_flight.pop_front();
  out.timer.on_arrival(timeline_);
  --sends_in_flight_;
  release(slot);
}

bool HostRings::is_sending_to(int peer) const {
  for (size_t channel = 0; channel < channel_count; ++channel) {
    const RingId ring{peer, static_cast<Channel>(channel)};
    if (!outgoing_[geometry_.index_of(ring)].in_flight.empty()) return true;
  }
  return false;
}

}  // namespace venturi
