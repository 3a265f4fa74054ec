#include "dropin/mpi/messages/incoming.hpp"

#include "dropin/common.hpp"

namespace venturi::dropin::messages {

Incoming::Incoming(const Channel& channel, Watched& watched, std::shared_ptr<Context> context,
                   const Message& message, bool is_large)
    : channel_(channel), watched_(watched), context_(std::move(context)), message_(message) {
  if (context_) in_context_ = context_->receives.insert(context_->receives.end(), this);
  if (is_large) in_large_ = watched_.large.insert(watched_.large.end(), this);
}

Incoming::~Incoming() {
  if (context_) context_->receives.erase(in_context_);
  if (in_large_) watched_.large.erase(*in_large_);
  if (is_held_) watched_.held.remove(this);
  end_chunks();
}

void Incoming::end_chunks() {
  if (chunks_) watched_.crossing.remove(this);
  chunks_.reset();
}

u64 Incoming::packed_bytes() const { return chunks_ && needs_unpacking() ? landing_.size() : 0; }

void Incoming::set_payload(Payload payload) {
  payload_ = std::make_unique<Payload>(std::move(payload));
  message_.buffer = payload_->buffer;
}

MpiBuffer Incoming::posted_buffer() {
  if (!payload_ || !payload_->needs_copy) return message_.buffer;
  lands_apart_ = true;
  landing_ = Block(MemorySpace::host, payload_->bytes);
  return bytes_at(landing_.data(), landing_.size());
}

int Incoming::post() { return post_receive(message_.in(posted_buffer()), &native); }

int Incoming::post_matched(MPI_Message* matched) {
  return post_matched_receive(posted_buffer(), matched, &native);
}

void Incoming::hold() {
  is_held_ = true;
  watched_.held.push_back(this);
}

// The earlier ones come first, or it could take their messages.
bool Incoming::leave_to_mpi() {
  for (auto at = watched_.held.begin(); is_held_;) {
    Incoming& receive = **at;
    if (receive.context_ != context_) {
      ++at;
      continue;
    }
    check_mpi(receive.post(), "MPI_Irecv");
    receive.is_held_ = false;
    at = watched_.held.erase(at);
  }
  return !is_matched_;
}

bool Incoming::matches(const Note& offer) const {
  return !is_counted_ && message_.takes(offer.source, offer.tag);
}

bool Incoming::is_sure() const {
  return !is_given_up_ && (is_held_ || message_.peer != MPI_ANY_SOURCE);
}

void Incoming::count(int source, int tag) {
  if (!std::exchange(is_counted_, true) && context_ && context_->has(source))
    ++context_->peer(source).received.of(tag);
}

bool Incoming::look() {
  if (MPI_Status status{}; !status_ && !is_held_ && peek(native, status)) {
    status_ = status;
    // No message that is offered is empty.
    if (bytes_in(status) > 0) disclaim();
    count(is_cancelled(status) ? MPI_PROC_NULL : status.MPI_SOURCE, status.MPI_TAG);
  }
  return is_counted_;
}

void Incoming::claim(const Note& offer) {
  if (is_held_) {
    message_.peer = offer.source;
    message_.tag = offer.tag;
    check_mpi(post(), "MPI_Irecv");
    is_held_ = false;
    watched_.held.remove(this);
  }
  offer_ = offer;
  count(offer.source, offer.tag);
}

void Incoming::disclaim() {
  if (!offer_) return;
  --context_->peer(offer_->source).received.of(offer_->tag);
  is_counted_ = false;
  offer_.reset();
  end_chunks();
  if (status_) count(status_->MPI_SOURCE, status_->MPI_TAG);
}

// Unpacking on the host would rewrite a device type's gaps, which an MPI that can reach them
// spares.
bool Incoming::can_take_chunks() const {
  return payload_ && payload_->bytes >= offer_->bytes &&
         (!needs_unpacking() || payload_->device == no_device || payload_->needs_copy);
}

bool Incoming::decodes_on_device() const {
  return !needs_unpacking() && payload_->device != no_device;
}

void Incoming::take_chunks(Coder& coder, int tag) {
  const int device = decodes_on_device() ? payload_->device : no_device;
  coder.prepare(device);
  const bool is_direct = !needs_unpacking() && device == no_device;
  // Only the pages that are written to become resident.
  if (!is_direct && !lands_apart_) landing_ = Block(MemorySpace::host, offer_->bytes);
  u8* const data = needs_unpacking() ? landing_.data() : payload_->start();
  chunks_.emplace(Chunks::Plan{&coder, channel_.to(offer_->from, tag), data, device, offer_->bytes,
                               offer_->chunk_bytes},
                  is_direct ? data : landing_.data());
  watched_.crossing.push_back(this);
}

bool Incoming::needs_status() const {
  return offer_ || lands_apart_ ||
         (context_ && !is_counted_ &&
          (is_given_up_ || message_.peer == MPI_ANY_SOURCE || message_.tag == MPI_ANY_TAG));
}

bool Incoming::is_ready() {
  if (is_ready_) return true;
  if (is_held_) return false;
  if (!needs_status()) return true;
  look();
  if (!status_ || (offer_ && !(chunks_ && chunks_->is_done()))) return false;
  if (offer_ || lands_apart_) finish();
  return is_ready_ = true;
}

void Incoming::deliver(u64 bytes) {
  copy_message(Payload(bytes_at(landing_.data(), bytes)), *payload_, channel_.to_self());
}

void Incoming::finish() {
  const u64 bytes = offer_ ? offer_->bytes : is_cancelled(*status_) ? 0 : bytes_in(*status_);
  Result result{status_->MPI_SOURCE, status_->MPI_TAG, std::min(bytes, payload_->bytes)};
  if (chunks_ && chunks_->has_failed()) result.error = MPI_ERR_OTHER;
  try {
    if (!offer_ || needs_unpacking()) deliver(result.bytes);
  } catch (...) {
    say_once(LogLevel::warn, concat("a message failed: ", current_error().what()));
    result.error = MPI_ERR_OTHER;
  }
  end_chunks();
  landing_ = {};
  if (!offer_ && result.error == MPI_SUCCESS) return;
  PMPI_Request_free(&native);
  native = completed_request(result);
}

void Incoming::on_completion() { count(message_.peer, message_.tag); }

}  // namespace venturi::dropin::messages
