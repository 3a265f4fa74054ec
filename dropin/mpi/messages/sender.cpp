#include "dropin/mpi/messages/sender.hpp"

#include "dropin/common.hpp"

namespace venturi::dropin::messages {

Outgoing::Outgoing(Sender& sender, const Message& message, Mode mode, Payload payload)
    : sender_(sender),
      payload_(std::move(payload)),
      message_(message.in(payload_.buffer)),
      mode_(mode) {}

bool Outgoing::leave_to_mpi() {
  if (is_held_) sender_.release(message_.comm, message_.peer, this);
  return !chunks_;
}

int Outgoing::post() {
  MpiBuffer buffer = message_.buffer;
  if (payload_.needs_copy) buffer.start = copy_.emplace(buffer).start();
  return post_send(message_.in(buffer), mode_, &native);
}

bool Sender::tries(int peer, int device) {
  if (u32& to_skip = peers_[peer].to_skip; to_skip > 0) {
    --to_skip;
    return false;
  }
  try {
    coder_.prepare(device);
    return true;
  } catch (const Error& error) {
    say_once(LogLevel::warn, concat("messages are left to MPI: ", error.what()));
    return false;
  }
}

void Sender::offer(Outgoing& send, Context& context) {
  const Message& message = send.message_;
  send.chunk_bytes_ = policy_.chunk_bytes(send.payload_.bytes, send.payload_.device != no_device);
  Note offer{.kind = Note::offer,
             .id = ++offers_,
             .tag = message.tag,
             .context = context.id,
             .bytes = send.payload_.bytes,
             .chunk_bytes = send.chunk_bytes_,
             .earlier = context.peer(message.peer).sent};
  PMPI_Comm_rank(message.comm, &offer.source);
  send.id_ = offer.id;
  send.peer_ = context.in_job(message.peer);
  channel_.send(send.peer_, offer);
  send.is_held_ = true;
  held_.push_back(&send);
}

u64 Sender::held_bytes(MPI_Comm comm, int peer) const {
  u64 bytes = 0;
  for (const Outgoing* send : held_) bytes += send->goes_to(comm, peer) ? send->payload_.bytes : 0;
  return bytes;
}

void Sender::release(MPI_Comm comm, int peer, const Outgoing* last) {
  for (auto at = held_.begin(); at != held_.end();) {
    Outgoing& send = **at;
    if (!send.goes_to(comm, peer)) {
      ++at;
      continue;
    }
    at = held_.erase(at);
    withdraw(send);
    if (&send == last) return;
  }
}

void Sender::note_result(int rank, bool has_gained) {
  constexpr u32 forgiven = 4;
  constexpr u32 most_doublings = 8;
  Peer& peer = peers_[rank];
  peer.misses = has_gained || policy_.insists() ? 0 : peer.misses + 1;
  peer.to_skip =
      peer.misses > forgiven ? 1U << std::min(peer.misses - forgiven, most_doublings) : 0;
}

void Sender::withdraw(Outgoing& send) {
  note_result(send.peer_, false);
  figures->count(Library::mpi, OperationKind::send, Outcome::unaccepted, send.payload_.bytes);
  send.is_held_ = false;
  channel_.send(send.peer_, {.kind = Note::withdrawal, .id = send.id_});
  int code = MPI_ERR_OTHER;
  try {
    code = send.post();
  } catch (...) {
    say_once(LogLevel::warn, concat("a message failed: ", current_error().what()));
  }
  if (code != MPI_SUCCESS) send.native = completed_request({.error = code});
}

// It may overtake held messages, since it has its receive already.
void Sender::start(Outgoing& send, const Note& acceptance) {
  const Payload& payload = send.payload_;
  held_.remove(&send);
  send.is_held_ = false;
  figures->count(Library::mpi, OperationKind::send, Outcome::compressed, payload.bytes);
  MPI_Request empty = MPI_REQUEST_NULL;
  check_mpi(post_send(send.message_.in(bytes_at(nullptr, 0)), Mode::standard, &empty), "MPI_Isend");
  PMPI_Request_free(&empty);
  send.chunks_.emplace(
      Chunks::Plan{&coder_, channel_.to(send.peer_, acceptance.tag), payload.start(),
                   payload.device, payload.bytes, send.chunk_bytes_},
      codec::Work{.type = *payload.element, .allowed = policy_.allowed(acceptance.on_device)},
      figures->of(OperationKind::send).sent);
  crossing_.push_back(&send);
}

void Sender::on_note(const Note& note) {
  peers_[note.from].is_away = note.kind == Note::away;
  const auto found = std::ranges::find(held_, note.id, &Outgoing::id_);
  if (found == held_.end()) return;
  if (note.kind == Note::acceptance) {
    start(**found, note);
  } else {
    (*found)->leave_to_mpi();
  }
}

// The time counts from the first wait or test, and not while the peer is taking other messages.
bool Sender::has_waited_enough(Outgoing& send) {
  if (!send.waiting_ || std::ranges::count(crossing_, send.peer_, &Outgoing::peer_) > 0)
    send.waiting_.emplace(0);
  const u64 bytes = send.payload_.bytes;
  return send.waiting_->elapsed_seconds() >
         (peers_[send.peer_].is_away.value_or(channel_.presumes_away())
              ? policy_.short_patience(bytes)
              : policy_.long_patience(bytes));
}

void Sender::advance() {
  for (auto at = held_.begin(); at != held_.end();) {
    Outgoing& send = **at++;
    if (has_waited_enough(send)) send.leave_to_mpi();
  }
  const size_t window = crossing_.size() <= 8 ? 4 : 2;
  for (auto at = crossing_.begin(); at != crossing_.end();) {
    Outgoing& send = **at;
    send.chunks_->advance(window);
    if (!send.chunks_->is_done()) {
      ++at;
      continue;
    }
    send.native =
        completed_request({.error = send.chunks_->has_failed() ? MPI_ERR_OTHER : MPI_SUCCESS});
    note_result(send.peer_, send.chunks_->has_shrunk());
    send.chunks_.reset();
    at = crossing_.erase(at);
  }
}

void Sender::hand_over() {
  while (!held_.empty()) held_.front()->leave_to_mpi();
  for (Outgoing* send : crossing_) send->chunks_->hand_over();
}

}  // namespace venturi::dropin::messages
