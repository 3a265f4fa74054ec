#include "dropin/mpi/messages/chunks.hpp"

#include "dropin/common.hpp"
#include "pipeline/transport/mpi/mpi.hpp"

namespace venturi::dropin::messages {

Chunks::Flight& Chunks::begin_flight(Slot slot) {
  const std::span chunk(plan_.data + next_, std::min(plan_.chunk_bytes, plan_.bytes - next_));
  next_ += chunk.size();
  return flights_.emplace_back(Flight{chunk, std::move(slot)});
}

template <class Step>
void Chunks::attempt(const Step& step) {
  try {
    step();
  } catch (const Error& error) {
    say_once(LogLevel::warn, concat("a message failed: ", error.what()));
    has_failed_ = true;
  }
}

void OutgoingChunks::advance(size_t window) {
  while (!flights_.empty() && has_completed(flights_.front().request)) flights_.pop_front();
  if (!has_room(window)) return;
  // The slots may all be with messages whose receivers are busy, so one chunk goes without.
  Slot slot = plan_.coder->take_slot(plan_.device);
  if (slot || flights_.empty()) send(std::move(slot));
}

void OutgoingChunks::hand_over() {
  while (next_ < plan_.bytes) send(nullptr);
}

void OutgoingChunks::send(Slot slot) {
  Flight& flight = begin_flight(std::move(slot));
  const std::span<u8> chunk = flight.chunk;
  std::span<const u8> sent;  // An empty one, which no receiver can decode, tells of a failure.
  attempt([&] {
    work_.bytes = chunk.size();
    const u64 frame_bytes =
        flight.slot ? plan_.coder->encode(work_, chunk.data(), plan_.device, flight.slot)
                    : chunk.size();
    if (frame_bytes < chunk.size()) {
      sent = {flight.slot->data(), frame_bytes};
    } else if (plan_.device == no_device) {
      flight.slot.reset();
      sent = chunk;
    } else {
      if (!flight.slot) flight.slot = std::make_shared<Block>(MemorySpace::host, chunk.size());
      plan_.coder->copy(flight.slot->data(), chunk.data(), chunk.size(), plan_.device);
      sent = {flight.slot->data(), chunk.size()};
    }
  });
  figures_.raw_bytes += chunk.size();
  figures_.wire_bytes += sent.size();
  wire_bytes_ += sent.size();
  // Synchronous, or short frames would pile up inside the peer's MPI.
  check_mpi(post_send(plan_.address.in(bytes_at(sent.data(), sent.size())), Mode::synchronous,
                      &flight.request),
            "MPI_Issend");
}

IncomingChunks::~IncomingChunks() {
  for (Flight& flight : flights_) {
    if (flight.request != MPI_REQUEST_NULL) PMPI_Cancel(&flight.request);
    PMPI_Wait(&flight.request, MPI_STATUS_IGNORE);
  }
}

u8* IncomingChunks::place_of(const Flight& flight) const {
  return flight.slot ? flight.slot->data() : landing_ + (flight.chunk.data() - plan_.data);
}

void IncomingChunks::advance() {
  MPI_Status status{};
  if (!flights_.empty() && has_completed(flights_.front().request, &status)) {
    const Flight& flight = flights_.front();
    const codec::Operand arrived{place_of(flight), bytes_in(status)};
    attempt([&] {
      if (arrived.frame_bytes < flight.chunk.size()) {
        plan_.coder->decode(arrived, flight.slot != nullptr, flight.chunk, plan_.device);
      } else if (arrived.data != flight.chunk.data()) {
        plan_.coder->copy(flight.chunk.data(), arrived.data, flight.chunk.size(), plan_.device);
      }
    });
    flights_.pop_front();
  }
  const bool wants_slots = plan_.device != no_device;
  while (has_room(wants_slots ? 6 : 32)) {
    Slot slot = wants_slots ? plan_.coder->take_slot(plan_.device) : nullptr;
    if (wants_slots && !slot && !flights_.empty()) return;
    post(std::move(slot));
  }
}

void IncomingChunks::hand_over() {
  while (next_ < plan_.bytes) post(nullptr);
}

void IncomingChunks::post(Slot slot) {
  Flight& flight = begin_flight(std::move(slot));
  check_mpi(post_receive(plan_.address.in(bytes_at(place_of(flight), flight.chunk.size())),
                         &flight.request),
            "MPI_Irecv");
}

}  // namespace venturi::dropin::messages
