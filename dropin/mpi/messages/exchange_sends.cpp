// How an exchange begins a send.
#include "dropin/mpi/messages/exchange.hpp"

namespace venturi::dropin::messages {
namespace {

/// One that is MPI's all the way, but for its persistent handle.
class PlainSend final : public Transfer {
  bool is_ready() override { return true; }
  bool leave_to_mpi() override { return true; }
};

}  // namespace

void Exchange::note_sent(const Message& message, Outcome outcome, u64 bytes) {
  if (const std::shared_ptr<Context>& context = contexts_.of(message.comm))
    ++context->peer(message.peer).sent.of(message.tag);
  // The sender counts an offered one when it has the answer.
  if (outcome != Outcome::compressed) count_message(outcome, bytes);
}

[[gnu::noinline]] Outcome Exchange::judge(const Message& message, Mode mode, const Payload& payload,
                                          bool waits) {
  const std::shared_ptr<Context>& context = contexts_.of(message.comm);
  if (!context || payload.bytes < least_offered_bytes) return outcome_of_plain(payload.bytes);
  const int peer = context->in_job(message.peer);
  const Outcome outcome = policy_.judge(peer, payload.device != no_device, payload.bytes);
  if (outcome != Outcome::compressed) return outcome;
  if (!payload.element || mode == Mode::buffered || (!waits && !policy_.holds_requests())) {
    return Outcome::unserved;
  }
  return attends() && sender_.tries(peer, payload.device) ? outcome : Outcome::unaccepted;
}

// It must not overtake a held message, whose answer may be about to come.
void Exchange::clear_way_for(const Message& message) {
  if (sender_.is_idle()) return;
  const u64 held = sender_.held_bytes(message.comm, message.peer);
  if (held == 0) return;
  const Deadline patience(policy_.short_patience(held));
  do {
    serve();
  } while (sender_.held_bytes(message.comm, message.peer) > 0 && !patience.expired());
  sender_.release(message.comm, message.peer);
}

int Exchange::begin_send(const Message& message, Mode mode, const Start& start,
                         std::optional<ElementType> element) {
  const Lock lock(*this);
  std::optional<u64> bytes = plain_bytes_of(message);
  Outcome outcome = outcome_of_plain(bytes.value_or(0));
  if (!bytes) {
    if (const int code = check(prepare_send, message); code != MPI_SUCCESS) return code;
    Payload payload(message.buffer);
    if (element) payload.element = element;
    outcome = judge(message, mode, payload, start.waits);
    if (outcome == Outcome::compressed || payload.needs_copy)
      return begin_own_send(message, mode, start, std::move(payload), outcome);
    bytes = payload.bytes;
  }
  clear_way_for(message);
  MPI_Request native = MPI_REQUEST_NULL;
  if (const int code = post_send(message, mode, &native); code != MPI_SUCCESS) return code;
  if (message.moves_data()) note_sent(message, outcome, *bytes);
  if (!start.is_persistent) {
    *start.handle = native;
    return MPI_SUCCESS;
  }
  auto send = std::make_unique<PlainSend>();
  send->native = native;
  requests_.add(*start.handle, Requests::Handle::persistent, std::move(send));
  return MPI_SUCCESS;
}

[[gnu::noinline]] int Exchange::begin_own_send(const Message& message, Mode mode,
                                               const Start& start, Payload payload,
                                               Outcome outcome) {
  const u64 bytes = payload.bytes;
  auto send = std::make_unique<Outgoing>(sender_, message, mode, std::move(payload));
  if (outcome == Outcome::compressed) {
    sender_.offer(*send, *contexts_.of(message.comm));
  } else {
    clear_way_for(message);
    if (const int code = send->post(); code != MPI_SUCCESS) return code;
  }
  note_sent(message, outcome, bytes);
  add_with_token(start, std::move(send));
  return MPI_SUCCESS;
}

int Exchange::send(const Message& message, Mode mode, MPI_Request* request) {
  const std::optional<u64> bytes = is_idle() ? plain_bytes_of(message) : std::nullopt;
  if (!bytes) return send_in_steps(Message(message), mode, request);
  const int code =
      request != nullptr ? post_send(message, mode, request) : stock_send(message, mode);
  if (code == MPI_SUCCESS) note_sent(message, outcome_of_plain(*bytes), *bytes);
  return code;
}

[[gnu::noinline, gnu::flatten]] int Exchange::send_in_steps(const Message& message, Mode mode,
                                                            MPI_Request* request) {
  if (request != nullptr) return begin_send(message, mode, {request});
  MPI_Request own = MPI_REQUEST_NULL;
  const int code = begin_send(message, mode, {.handle = &own, .waits = true});
  return code == MPI_SUCCESS ? await(&own, MPI_STATUS_IGNORE) : code;
}

}  // namespace venturi::dropin::messages
