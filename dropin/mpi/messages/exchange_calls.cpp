// The sends, receives and probes of an exchange.
#include <climits>

#include "dropin/common.hpp"
#include "dropin/mpi/messages/exchange.hpp"
#include "pipeline/transport/mpi/mpi.hpp"

namespace venturi::dropin::messages {
namespace {

using Handle = Requests::Handle;

/// One that is MPI's all the way, but for its persistent handle.
class PlainSend final : public Transfer {
  bool is_ready() override { return true; }
  bool leave_to_mpi() override { return true; }
};

/// The program's status, or one of ours where it ignores that.
class SeenStatus {
 public:
  explicit SeenStatus(MPI_Status* given) : given_(given) {}
  MPI_Status* get() { return given_ != MPI_STATUS_IGNORE ? given_ : &own_; }

 private:
  MPI_Status* given_;
  MPI_Status own_{};
};

/// Whether a call that gave `code` has taken its message, as it has if that was too long.
bool has_moved(int code) {
  int kind = MPI_SUCCESS;
  if (code != MPI_SUCCESS) PMPI_Error_class(code, &kind);
  return kind == MPI_SUCCESS || kind == MPI_ERR_TRUNCATE;
}

int check(int (*prepare)(const Message&, MPI_Request*), const Message& message) {
  MPI_Request request = MPI_REQUEST_NULL;
  const int code = prepare(message, &request);
  return code == MPI_SUCCESS ? PMPI_Request_free(&request) : code;
}

}  // namespace

std::optional<u64> Exchange::plain_bytes_of(const Message& message) {
  if (!message.moves_data()) return 0;
  const u64 bytes = message.buffer.bytes();
  const bool is_plain = message.buffer.count <= INT_MAX &&
                        (bytes < least_offered_bytes || !contexts_.of(message.comm)) &&
                        !needs_host_copy(message.buffer);
  return is_plain ? std::optional(bytes) : std::nullopt;
}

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
  requests_.add(*start.handle, Handle::persistent, std::move(send));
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

void Exchange::add_with_token(const Start& start, std::unique_ptr<Transfer> transfer) {
  if (!start.is_persistent)
    check_mpi(prepare_send(channel_.to_self().in(bytes_at(nullptr, 0)), start.handle),
              "MPI_Send_init");
  requests_.add(*start.handle, start.is_persistent ? Handle::persistent : Handle::token,
                std::move(transfer));
}

[[gnu::flatten]] int Exchange::send(const Message& message, Mode mode, MPI_Request* request) {
  if (request != nullptr) return begin_send(message, mode, {request});
  if (const std::optional<u64> bytes = is_idle() ? plain_bytes_of(message) : std::nullopt) {
    const int code = stock_send(message, mode);
    if (code == MPI_SUCCESS) note_sent(message, outcome_of_plain(*bytes), *bytes);
    return code;
  }
  MPI_Request own = MPI_REQUEST_NULL;
  const int code = begin_send(message, mode, {.handle = &own, .waits = true});
  return code == MPI_SUCCESS ? await(&own, MPI_STATUS_IGNORE) : code;
}

int Exchange::begin_receive(const Message& message, const Start& start) {
  const Lock lock(*this);
  const std::shared_ptr<Context>& context = contexts_.of(message.comm);
  if (!reserved_.empty()) protect_reserved(message);
  const bool is_plain = plain_bytes_of(message).has_value();
  if (is_plain && !context && !start.is_persistent) return post_receive(message, start.handle);
  if (is_plain && !start.is_persistent && message.peer != MPI_ANY_SOURCE &&
      message.tag != MPI_ANY_TAG && short_receives_.has_room()) {
    receiver_.release(context.get());
    const int code = post_receive(message, start.handle);
    if (code == MPI_SUCCESS)
      short_receives_.add({*start.handle, context.get(), message.peer, message.tag});
    return code;
  }
  return begin_tracked_receive(message, start, is_plain);
}

[[gnu::noinline]] int Exchange::begin_tracked_receive(const Message& message, const Start& start,
                                                      bool is_plain) {
  const std::shared_ptr<Context>& context = contexts_.of(message.comm);
  track_short_receives();
  std::optional<Payload> payload;
  if (!is_plain) {
    if (const int code = check(prepare_receive, message); code != MPI_SUCCESS) return code;
    payload.emplace(message.buffer);
  }
  const bool is_large = context && payload && payload->bytes >= least_offered_bytes;
  const bool is_ours = (is_large && attends()) || (payload && payload->needs_copy);
  std::unique_ptr<Incoming> receive = receiver_.make(context, message, is_large);
  if (is_ours) receive->set_payload(std::move(*payload));
  if (is_large && away_ == 0 && message.peer == MPI_ANY_SOURCE && receiver_.may_hold() &&
      (start.waits || policy_.holds_requests())) {
    receive->hold();
  } else {
    receiver_.release(context.get());
    if (const int code = receive->post(); code != MPI_SUCCESS) return code;
  }
  if (is_ours || start.is_persistent) {
    add_with_token(start, std::move(receive));
  } else {
    *start.handle = receive->native;
    requests_.add(*start.handle, Handle::native, std::move(receive));
  }
  if (is_large && away_ > 0) receiver_.hand_over();
  return MPI_SUCCESS;
}

void Exchange::note_received(MPI_Comm comm, const MPI_Status& status) {
  const std::shared_ptr<Context>& context = contexts_.of(comm);
  if (context && context->has(status.MPI_SOURCE))
    ++context->peer(status.MPI_SOURCE).received.of(status.MPI_TAG);
}

[[gnu::flatten]] int Exchange::receive(const Message& message, MPI_Request* request,
                                       MPI_Status* status) {
  if (request != nullptr) return begin_receive(message, {request});
  if (is_idle() && plain_bytes_of(message)) {
    SeenStatus given(status);
    const int code = stock_receive(message, given.get());
    if (has_moved(code)) note_received(message.comm, *given.get());
    return code;
  }
  MPI_Request own = MPI_REQUEST_NULL;
  const int code = begin_receive(message, {.handle = &own, .waits = true});
  return code == MPI_SUCCESS ? await(&own, status) : code;
}

/// A send and a receive behind one request.
class Exchange::Both final : public Transfer {
 public:
  explicit Both(Exchange& exchange) : exchange_(exchange) {}

  MPI_Request sending = MPI_REQUEST_NULL;
  MPI_Request receiving = MPI_REQUEST_NULL;
  Block copy;  ///< Of a buffer that is replaced.

 private:
  bool is_ready() override {
    MPI_Status status{};
    if (native != MPI_REQUEST_NULL) return true;
    if (!has_ended(sending, status)) return false;
    result_ = {MPI_PROC_NULL, MPI_ANY_TAG, 0, result_.error};
    if (receiving != MPI_REQUEST_NULL) {
      if (!has_ended(receiving, status)) return false;
      result_ = {status.MPI_SOURCE, status.MPI_TAG, bytes_in(status), result_.error};
    }
    native = completed_request(result_);
    return true;
  }

  bool leave_to_mpi() override { return false; }

  bool has_ended(MPI_Request& handle, MPI_Status& status) {
    int done = 0;
    const Completion completion(exchange_, {&handle, 1});
    if (const int code = PMPI_Test(&handle, &done, &status); code != MPI_SUCCESS)
      result_.error = code;
    return done != 0;
  }

  Exchange& exchange_;
  Result result_;
};

[[gnu::noinline]] int Exchange::begin_both(Message sent, const Message& received, bool replaces,
                                           bool waits, Both& both) {
  const Lock lock(*this);
  int code = check(prepare_send, sent);
  if (code == MPI_SUCCESS) code = check(prepare_receive, received);
  if (code != MPI_SUCCESS) return code;
  std::optional<ElementType> element;
  if (replaces && sent.moves_data() && received.moves_data()) {
    const Payload payload(sent.buffer);
    both.copy = Block(MemorySpace::host, payload.bytes);
    sent.buffer = bytes_at(both.copy.data(), payload.bytes);
    copy_message(payload, Payload(sent.buffer), channel_.to_self());
    element = payload.element;
  }
  if (received.moves_data())
    code = begin_receive(received, {.handle = &both.receiving, .waits = waits});
  if (code != MPI_SUCCESS || !sent.moves_data()) return code;
  return begin_send(sent, Mode::standard, {.handle = &both.sending, .waits = waits}, element);
}

[[gnu::flatten]] int Exchange::send_and_receive(const Message& sent, const Message& received,
                                                bool replaces, MPI_Request* request,
                                                MPI_Status* status) {
  const std::optional<u64> bytes =
      request == nullptr && !replaces && is_idle() ? plain_bytes_of(sent) : std::nullopt;
  if (bytes && plain_bytes_of(received)) {
    SeenStatus given(status);
    const int code = stock_send_and_receive(sent, received, given.get());
    if (!has_moved(code)) return code;
    if (sent.moves_data()) note_sent(sent, outcome_of_plain(*bytes), *bytes);
    note_received(received.comm, *given.get());
    return code;
  }
  auto both = std::make_unique<Both>(*this);
  if (const int code = begin_both(sent, received, replaces, request == nullptr, *both);
      code != MPI_SUCCESS) {
    return code;
  }
  if (request != nullptr) {
    const Lock lock(*this);
    add_with_token({request}, std::move(both));
    return MPI_SUCCESS;
  }
  const int of_send = await(&both->sending, MPI_STATUS_IGNORE);
  // MPICH 4.0 sets the status of all later receives from nobody only in such a call.
  const Message nothing{bytes_at(nullptr, 0), MPI_PROC_NULL, 0, received.comm};
  const int of_receive = received.moves_data() ? await(&both->receiving, status)
                                               : stock_send_and_receive(nothing, nothing, status);
  return of_send != MPI_SUCCESS ? of_send : of_receive;
}

int Exchange::start(const Message& message, std::optional<Mode> mode, MPI_Request handle) {
  const Start start{.handle = &handle, .is_persistent = true};
  if (const Lock lock(*this); requests_.find(handle) != nullptr) {
    PMPI_Comm_call_errhandler(message.comm, MPI_ERR_REQUEST);
    return MPI_ERR_REQUEST;
  }
  return mode ? begin_send(message, *mode, start) : begin_receive(message, start);
}

bool Exchange::find_offer(const Message& wanted, MPI_Message* matched, MPI_Status* status) {
  const Note* const offer = receiver_.find(wanted);
  if (offer == nullptr) return false;
  if (matched != nullptr) {
    *matched = channel_.make_matched_handle();
    reserved_[*matched] = {*offer, wanted.comm};
  }
  if (status != MPI_STATUS_IGNORE) describe({offer->source, offer->tag, offer->bytes}, status);
  return true;
}

// It waits for the sender's next call, as the matched probe's own receive would.
[[gnu::noinline]] void Exchange::protect_reserved(const Message& wanted) {
  for (auto& [handle, reservation] : reserved_) {
    auto& [offer, comm, by_mpi] = reservation;
    if (by_mpi != MPI_MESSAGE_NULL || comm != wanted.comm || !wanted.takes(offer.source, offer.tag))
      continue;
    receiver_.decline(offer);
    MPI_Status status{};
    for (int found = 0; found == 0; serve())
      check_handled(PMPI_Improbe(offer.source, offer.tag, comm, &found, &by_mpi, &status));
    note_received(comm, status);
  }
}

int Exchange::probe(const Message& wanted, int* found, MPI_Message* matched, MPI_Status* status) {
  for (;; let_others_in()) {
    const Lock lock(*this);
    const bool is_served = contexts_.of(wanted.comm) != nullptr;
    if (is_served) {
      protect_reserved(wanted);
      receiver_.release(contexts_.of(wanted.comm).get());
      serve();
    } else {
      poll();
    }
    int is_found = 0;
    SeenStatus given(status);
    MPI_Status* const into = given.get();
    const int code =
        matched != nullptr
            ? PMPI_Improbe(wanted.peer, wanted.tag, wanted.comm, &is_found, matched, into)
            : PMPI_Iprobe(wanted.peer, wanted.tag, wanted.comm, &is_found, into);
    if (code != MPI_SUCCESS) return code;
    if (is_found != 0 && matched != nullptr) note_received(wanted.comm, *into);
    if (is_found == 0 && is_served && find_offer(wanted, matched, status)) is_found = 1;
    if (found != nullptr) *found = is_found;
    if (found != nullptr || is_found != 0) return MPI_SUCCESS;
  }
}

int Exchange::begin_matched(const MpiBuffer& buffer, MPI_Message* matched, const Start& start) {
  const Lock lock(*this);
  if (auto node = reserved_.extract(*matched)) {
    auto& [offer, comm, by_mpi] = node.mapped();
    const int code = by_mpi != MPI_MESSAGE_NULL
                         ? begin_matched(buffer, &by_mpi, start)
                         : begin_receive({buffer, offer.source, offer.tag, comm}, start);
    if (code == MPI_SUCCESS) return PMPI_Mrecv(nullptr, 0, MPI_BYTE, matched, MPI_STATUS_IGNORE);
    reserved_.insert(std::move(node));
    return code;
  }
  if (!needs_host_copy(buffer)) return post_matched_receive(buffer, matched, start.handle);
  std::unique_ptr<Incoming> receive = receiver_.make(nullptr, {buffer}, false);
  receive->set_payload(Payload(buffer));
  if (const int code = receive->post_matched(matched); code != MPI_SUCCESS) return code;
  add_with_token(start, std::move(receive));
  return MPI_SUCCESS;
}

int Exchange::receive_matched(const MpiBuffer& buffer, MPI_Message* matched, MPI_Request* request,
                              MPI_Status* status) {
  if (request != nullptr) return begin_matched(buffer, matched, {request});
  MPI_Request own = MPI_REQUEST_NULL;
  const int code = begin_matched(buffer, matched, {.handle = &own, .waits = true});
  return code == MPI_SUCCESS ? await(&own, status) : code;
}

}  // namespace venturi::dropin::messages
