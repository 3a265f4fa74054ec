// The probes of an exchange, and the receives of matched ones.
#include "dropin/mpi/messages/exchange.hpp"

namespace venturi::dropin::messages {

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

[[gnu::noinline]] int Exchange::receive_matched(const MpiBuffer& buffer, MPI_Message* matched,
                                                MPI_Request* request, MPI_Status* status) {
  if (request != nullptr) return begin_matched(buffer, matched, {request});
  MPI_Request own = MPI_REQUEST_NULL;
  const int code = begin_matched(buffer, matched, {.handle = &own, .waits = true});
  return code == MPI_SUCCESS ? await(&own, status) : code;
}

}  // namespace venturi::dropin::messages
