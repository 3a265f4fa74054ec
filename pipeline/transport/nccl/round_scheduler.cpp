#include "pipeline/transport/nccl/round_scheduler.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace venturi {
namespace {

void require(bool condition, int peer, const char* what) {
  if (!condition) throw Error(Status::internal_error, "rank ", peer, " sent ", what);
}

}  // namespace

void RoundScheduler::send(RingId ring, const u8* frame, size_t bytes) {
  Outgoing& out = outgoing_[ring];
  out.waiting.push_back({.ring = ring, .source = frame, .bytes = bytes});
  make_offers(out);
}

void RoundScheduler::receive(RingId ring, u8* slot, size_t capacity) {
  incoming_[ring].slots.push_back({.ring = ring, .destination = slot, .bytes = capacity});
  post_(ring.peer, {.kind = Note::Kind::credit, .channel = ring.channel});
}

void RoundScheduler::make_offers(Outgoing& out) {
  for (; out.credits > 0 && !out.waiting.empty(); --out.credits, out.waiting.pop_front()) {
    const Transfer& transfer = out.waiting.front();
    out.last_round = std::max(first_open_round_, out.last_round + 1);
    out.offered.push_back({transfer, out.last_round});
    unanswered_.insert(out.last_round);
    post_(transfer.ring.peer, {.kind = Note::Kind::offer,
                               .channel = transfer.ring.channel,
                               .frame_bytes = static_cast<u32>(transfer.bytes),
                               .round = out.last_round});
  }
}

void RoundScheduler::on_note(int peer, const Note& note) {
  const RingId ring{peer, note.channel};
  if (note.kind == Note::Kind::offer) return on_offer(ring, note);
  if (note.kind == Note::Kind::accept) return on_accept(ring, note);
  require(note.kind == Note::Kind::credit, peer, "a note of an unknown kind");
  Outgoing& out = outgoing_[ring];
  ++out.credits;
  make_offers(out);
}

void RoundScheduler::on_offer(RingId ring, const Note& note) {
  Incoming& in = incoming_[ring];
  require(!in.slots.empty() && note.frame_bytes <= in.slots.front().bytes, ring.peer,
          "a frame that no slot can hold");
  Transfer transfer = in.slots.front();
  in.slots.pop_front();
  transfer.bytes = note.frame_bytes;
  in.last_round = std::max({note.round, first_open_round_, in.last_round + 1});
  agreed_[in.last_round].push_back(transfer);
  post_(ring.peer, {.kind = Note::Kind::accept, .channel = ring.channel, .round = in.last_round});
}

void RoundScheduler::on_accept(RingId ring, const Note& note) {
  Outgoing& out = outgoing_[ring];
  require(!out.offered.empty() && note.round >= out.offered.front().proposal, ring.peer,
          "an answer that fits no offer");
  unanswered_.erase(unanswered_.find(out.offered.front().proposal));
  agreed_[note.round].push_back(out.offered.front().transfer);
  out.offered.pop_front();
  out.last_round = std::max(out.last_round, note.round);
}

std::vector<Transfer> RoundScheduler::close_round() {
  if (agreed_.empty()) return {};
  const u64 round = agreed_.begin()->first;
  if (!unanswered_.empty() && *unanswered_.begin() <= round) return {};
  std::vector<Transfer> transfers = std::move(agreed_.extract(round).mapped());
  first_open_round_ = round + 1;
  // Within a group, two ranks' transfers meet in the order of the calls. A ring has at most one.
  std::ranges::sort(transfers, {}, &Transfer::ring);
  return transfers;
}

}  // namespace venturi
