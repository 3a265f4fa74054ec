#include "pipeline/host/rings.hpp"

namespace venturi {

HostRings::HostRings(const Geometry& geometry, MemorySpace space, Link& link)
    : geometry_(geometry),
      link_(link),
      memory_(space, 2 * geometry.rings() * geometry.ring_bytes()),
      incoming_(geometry.rings()),
      outgoing_(geometry.rings()) {
  for (size_t ring = 0; ring < outgoing_.size(); ++ring) {
    for (size_t slot = 0; slot < depth; ++slot) {
      outgoing_[ring].slots[slot].data = slot_at(incoming_.size() + ring, slot);
    }
  }
}

u8* HostRings::slot_at(size_t ring_index, u64 sequence) const {
  return memory_.data() + (ring_index * depth + sequence % depth) * geometry_.slot_bytes;
}

void HostRings::post_receives(RingId ring) {
  const size_t index = geometry_.index_of(ring);
  Incoming& in = incoming_[index];
  for (; in.posted != in.expected && in.posted - in.released < depth; ++in.posted) {
    link_.receive(ring, slot_at(index, in.posted), geometry_.slot_bytes);
  }
}

void HostRings::expect(RingId ring, u64 frames) {
  incoming_[geometry_.index_of(ring)].expected += frames;
  post_receives(ring);
}

bool HostRings::has_frame(RingId ring) const {
  const Incoming& in = incoming_[geometry_.index_of(ring)];
  return in.taken != in.arrived;
}

codec::Operand HostRings::take(RingId ring) {
  const size_t index = geometry_.index_of(ring);
  const u64 sequence = incoming_[index].taken++;
  return {slot_at(index, sequence), incoming_[index].frame_bytes[sequence % depth]};
}

void HostRings::release(RingId ring) {
  ++incoming_[geometry_.index_of(ring)].released;
  post_receives(ring);
}

void HostRings::on_received(RingId ring, size_t bytes) {
  Incoming& in = incoming_[geometry_.index_of(ring)];
  in.frame_bytes[in.arrived++ % depth] = bytes;
}

bool HostRings::has_room(RingId ring) const {
  const Outgoing& out = outgoing_[geometry_.index_of(ring)];
  return out.slots[out.claimed % depth].users == 0;
}

HostRings::OutSlot& HostRings::claim(RingId ring) {
  Outgoing& out = outgoing_[geometry_.index_of(ring)];
  OutSlot& slot = out.slots[out.claimed++ % depth];
  slot.users = 1;
  return slot;
}

size_t HostRings::publish(OutSlot& slot, size_t bytes, std::span<const Port> sinks) {
  slot.users = 0;
  for (const Port& sink : sinks) {
    if (!sink.is_ring()) continue;
    ++slot.users;
    outgoing_[geometry_.index_of(sink.ring)].in_flight.push_back(&slot);
    link_.send(sink.ring, slot.data, bytes);
  }
  sends_in_flight_ += slot.users;
  return slot.users;
}

void HostRings::on_sent(RingId ring) {
  auto& in_flight = outgoing_[geometry_.index_of(ring)].in_flight;
  --in_flight.front()->users;
  in_flight.pop_front();
  --sends_in_flight_;
}

bool HostRings::is_sending_to(int peer) const {
  for (size_t channel = 0; channel < channel_count; ++channel) {
    const RingId ring{peer, static_cast<Channel>(channel)};
    if (!outgoing_[geometry_.index_of(ring)].in_flight.empty()) return true;
  }
  return false;
}

}  // namespace venturi
