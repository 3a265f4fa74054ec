// How an exchange sends and receives in one call.
#include "dropin/mpi/messages/exchange.hpp"

namespace venturi::dropin::messages {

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

int Exchange::begin_both(Message sent, const Message& received, bool replaces, bool waits,
                         Both& both) {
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

int Exchange::send_and_receive(const Message& sent, const Message& received, bool replaces,
                               MPI_Request* request, MPI_Status* status) {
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
  return send_and_receive_in_steps(Message(sent), Message(received), replaces, request, status);
}

[[gnu::noinline]] int Exchange::send_and_receive_in_steps(const Message& sent,
                                                          const Message& received, bool replaces,
                                                          MPI_Request* request,
                                                          MPI_Status* status) {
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

}  // namespace venturi::dropin::messages
