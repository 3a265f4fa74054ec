// How an exchange begins a receive.
#include "dropin/mpi/messages/exchange.hpp"

namespace venturi::dropin::messages {

bool Exchange::is_only_counted(const Message& plain, const Context* context) const {
  return context == nullptr ||
         (plain.peer != MPI_ANY_SOURCE && plain.tag != MPI_ANY_TAG && short_receives_.has_room());
}

int Exchange::post_counted_receive(const Message& message, Context* context, MPI_Request* request) {
  const int code = post_receive(message, request);
  if (code == MPI_SUCCESS && context != nullptr)
    short_receives_.add({*request, context, message.peer, message.tag});
  return code;
}

int Exchange::begin_receive(const Message& message, const Start& start) {
  const Lock lock(*this);
  const std::shared_ptr<Context>& context = contexts_.of(message.comm);
  if (!reserved_.empty()) protect_reserved(message);
  const bool is_plain = plain_bytes_of(message).has_value();
  if (is_plain && !start.is_persistent && is_only_counted(message, context.get())) {
    if (context) receiver_.release(context.get());
    return post_counted_receive(message, context.get(), start.handle);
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
    requests_.add(*start.handle, Requests::Handle::native, std::move(receive));
  }
  if (is_large && away_ > 0) receiver_.hand_over();
  return MPI_SUCCESS;
}

void Exchange::note_received(MPI_Comm comm, const MPI_Status& status) {
  const std::shared_ptr<Context>& context = contexts_.of(comm);
  if (context && context->has(status.MPI_SOURCE))
    ++context->peer(status.MPI_SOURCE).received.of(status.MPI_TAG);
}

int Exchange::receive(const Message& message, MPI_Request* request, MPI_Status* status) {
  if (is_idle() && plain_bytes_of(message)) {
    if (request == nullptr) {
      SeenStatus given(status);
      const int code = stock_receive(message, given.get());
      if (has_moved(code)) note_received(message.comm, *given.get());
      return code;
    }
    if (Context* const context = contexts_.of(message.comm).get();
        is_only_counted(message, context))
      return post_counted_receive(message, context, request);
  }
  return receive_in_steps(Message(message), request, status);
}

[[gnu::noinline, gnu::flatten]] int Exchange::receive_in_steps(const Message& message,
                                                               MPI_Request* request,
                                                               MPI_Status* status) {
  if (request != nullptr) return begin_receive(message, {request});
  MPI_Request own = MPI_REQUEST_NULL;
  const int code = begin_receive(message, {.handle = &own, .waits = true});
  return code == MPI_SUCCESS ? await(&own, status) : code;
}

}  // namespace venturi::dropin::messages
