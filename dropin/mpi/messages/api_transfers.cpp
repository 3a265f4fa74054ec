// The sends, receives and probes that we stand in for. Each first gets the function that the
// program would have called without us. A count is an int, or in the names that end in _c an
// MPI_Count.
#include "dropin/mpi/guarded.hpp"
#include "dropin/mpi/messages/api.hpp"
#include "dropin/mpi/observer.hpp"
#include "pipeline/engine/timeline.hpp"

namespace venturi::dropin::messages {
namespace {

/// The sender counts each message, so of a receive the summary learns only that we saw it.
void note_receive() {
  static Counter& is_called = own_figures().peaks.is_called[static_cast<size_t>(Library::mpi)];
  is_called.raise_to(1);
}

template <class Stock>
int forward_send(const Message& message, const Stock& stock) {
  const int code = stock();
  if (code == MPI_SUCCESS && message.moves_data()) count_forwarded(message.buffer.bytes());
  return code;
}

template <class Stock>
int forward_blocking_send(const Message& message, const Stock& stock) {
  if (reason_to_forward != Outcome::observed) return forward_send(message, stock);
  const u64 begin_ns = host_clock_ns();
  const int code = forward_send(message, stock);
  const u64 bytes = code == MPI_SUCCESS && message.moves_data() ? message.buffer.bytes() : 0;
  if (bytes >= least_observed_bytes)
    observe_call(OperationKind::send, MpiBuffer(message.buffer), bytes, begin_ns);
  return code;
}

template <class Count, Mode mode>
int send(int (*stock)(const void*, Count, MPI_Datatype, int, int, MPI_Comm), const void* start,
         Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
  const Message message{{start, count, type, 1}, peer, tag, comm};
  if (Exchange::entered() != nullptr && message.moves_data())
    return guarded(comm, [&] { return Exchange::running->send(message, mode, nullptr); });
  return forward_blocking_send(message, [&] { return stock(start, count, type, peer, tag, comm); });
}

template <class Count, Mode mode>
int isend(int (*stock)(const void*, Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request*),
          const void* start, Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
          MPI_Request* request) {
  const Message message{{start, count, type, 1}, peer, tag, comm};
  if (Exchange::entered() != nullptr && message.moves_data() && request != nullptr)
    return guarded(comm, [&] { return Exchange::running->send(message, mode, request); });
  return forward_send(message, [&] { return stock(start, count, type, peer, tag, comm, request); });
}

template <class Count>
int recv(int (*stock)(void*, Count, MPI_Datatype, int, int, MPI_Comm, MPI_Status*), void* start,
         Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Status* status) {
  const Message message{{start, count, type, 1}, peer, tag, comm};
  note_receive();
  if (Exchange::entered() == nullptr || !message.moves_data())
    return stock(start, count, type, peer, tag, comm, status);
  return guarded(comm, [&] { return Exchange::running->receive(message, nullptr, status); });
}

template <class Count>
int irecv(int (*stock)(void*, Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request*), void* start,
          Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request* request) {
  const Message message{{start, count, type, 1}, peer, tag, comm};
  note_receive();
  if (Exchange::entered() == nullptr || !message.moves_data() || request == nullptr)
    return stock(start, count, type, peer, tag, comm, request);
  return guarded(comm, [&] { return Exchange::running->receive(message, request, nullptr); });
}

/// `End` is MPI_Status for a call that waits, and otherwise MPI_Request.
template <class End, class Stock>
int send_and_receive(const Message& sent, const Message& received, bool replaces, End* end,
                     const Stock& stock) {
  constexpr bool waits = std::is_same_v<End, MPI_Status>;
  if (Exchange::entered() == nullptr || (!waits && end == nullptr))
    return waits && !replaces ? forward_blocking_send(sent, stock) : forward_send(sent, stock);
  return guarded(sent.comm, [&] {
    if constexpr (waits) {
      return Exchange::running->send_and_receive(sent, received, replaces, nullptr, end);
    } else {
      return Exchange::running->send_and_receive(sent, received, replaces, end, nullptr);
    }
  });
}

template <class Count, class End>
int sendrecv(int (*stock)(const void*, Count, MPI_Datatype, int, int, void*, Count, MPI_Datatype,
                          int, int, MPI_Comm, End*),
             const void* input, Count sent_count, MPI_Datatype sent_type, int to, int sent_tag,
             void* output, Count count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
             End* end) {
  return send_and_receive({{input, sent_count, sent_type, 1}, to, sent_tag, comm},
                          {{output, count, type, 1}, from, tag, comm}, false, end, [&] {
                            return stock(input, sent_count, sent_type, to, sent_tag, output, count,
                                         type, from, tag, comm, end);
                          });
}

template <class Count, class End>
int sendrecv_replace(int (*stock)(void*, Count, MPI_Datatype, int, int, int, int, MPI_Comm, End*),
                     void* start, Count count, MPI_Datatype type, int to, int sent_tag, int from,
                     int tag, MPI_Comm comm, End* end) {
  const MpiBuffer buffer{start, count, type, 1};
  return send_and_receive({buffer, to, sent_tag, comm}, {buffer, from, tag, comm}, true, end, [&] {
    return stock(start, count, type, to, sent_tag, from, tag, comm, end);
  });
}

[[gnu::noinline]] int probe_with(int peer, int tag, MPI_Comm comm, int* found, MPI_Message* matched,
                                 MPI_Status* status) {
  return guarded(comm, [&] {
    return Exchange::running->probe({{}, peer, tag, comm}, found, matched, status);
  });
}

int probe(int (*stock)(int, int, MPI_Comm, MPI_Status*), int peer, int tag, MPI_Comm comm,
          MPI_Status* status) {
  if (Exchange::entered() == nullptr) return stock(peer, tag, comm, status);
  return probe_with(peer, tag, comm, nullptr, nullptr, status);
}

int iprobe(int (*stock)(int, int, MPI_Comm, int*, MPI_Status*), int peer, int tag, MPI_Comm comm,
           int* found, MPI_Status* status) {
  if (Exchange::entered() == nullptr || found == nullptr)
    return stock(peer, tag, comm, found, status);
  return probe_with(peer, tag, comm, found, nullptr, status);
}

int mprobe(int (*stock)(int, int, MPI_Comm, MPI_Message*, MPI_Status*), int peer, int tag,
           MPI_Comm comm, MPI_Message* matched, MPI_Status* status) {
  if (Exchange::entered() == nullptr || matched == nullptr)
    return stock(peer, tag, comm, matched, status);
  return probe_with(peer, tag, comm, nullptr, matched, status);
}

int improbe(int (*stock)(int, int, MPI_Comm, int*, MPI_Message*, MPI_Status*), int peer, int tag,
            MPI_Comm comm, int* found, MPI_Message* matched, MPI_Status* status) {
  if (Exchange::entered() == nullptr || found == nullptr || matched == nullptr)
    return stock(peer, tag, comm, found, matched, status);
  return probe_with(peer, tag, comm, found, matched, status);
}

bool takes_matched(const MpiBuffer& buffer, const MPI_Message* matched) {
  note_receive();
  return Exchange::entered() != nullptr && Message{buffer}.moves_data() && matched != nullptr &&
         *matched != MPI_MESSAGE_NO_PROC && *matched != MPI_MESSAGE_NULL;
}

template <class Count>
int mrecv(int (*stock)(void*, Count, MPI_Datatype, MPI_Message*, MPI_Status*), void* start,
          Count count, MPI_Datatype type, MPI_Message* matched, MPI_Status* status) {
  const MpiBuffer buffer{start, count, type, 1};
  if (!takes_matched(buffer, matched)) return stock(start, count, type, matched, status);
  return guarded(MPI_COMM_WORLD, [&] {
    return Exchange::running->receive_matched(buffer, matched, nullptr, status);
  });
}

template <class Count>
int imrecv(int (*stock)(void*, Count, MPI_Datatype, MPI_Message*, MPI_Request*), void* start,
           Count count, MPI_Datatype type, MPI_Message* matched, MPI_Request* request) {
  const MpiBuffer buffer{start, count, type, 1};
  if (!takes_matched(buffer, matched) || request == nullptr)
    return stock(start, count, type, matched, request);
  return guarded(MPI_COMM_WORLD, [&] {
    return Exchange::running->receive_matched(buffer, matched, request, nullptr);
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are MPI's.
extern "C" {

VENTURI_SERVE_COUNTS(MPI_Send, send, Mode::standard)
VENTURI_SERVE_COUNTS(MPI_Ssend, send, Mode::synchronous)
VENTURI_SERVE_COUNTS(MPI_Bsend, send, Mode::buffered)
VENTURI_SERVE_COUNTS(MPI_Rsend, send, Mode::ready)
VENTURI_SERVE_COUNTS(MPI_Isend, isend, Mode::standard)
VENTURI_SERVE_COUNTS(MPI_Issend, isend, Mode::synchronous)
VENTURI_SERVE_COUNTS(MPI_Ibsend, isend, Mode::buffered)
VENTURI_SERVE_COUNTS(MPI_Irsend, isend, Mode::ready)
VENTURI_SERVE_COUNTS(MPI_Recv, recv)
VENTURI_SERVE_COUNTS(MPI_Irecv, irecv)
VENTURI_SERVE_COUNTS(MPI_Sendrecv, sendrecv, MPI_Status)
VENTURI_SERVE_COUNTS(MPI_Sendrecv_replace, sendrecv_replace, MPI_Status)
VENTURI_SERVE_COUNTS(MPI_Isendrecv, sendrecv, MPI_Request)
VENTURI_SERVE_COUNTS(MPI_Isendrecv_replace, sendrecv_replace, MPI_Request)
VENTURI_SERVE_COUNTS(MPI_Mrecv, mrecv)
VENTURI_SERVE_COUNTS(MPI_Imrecv, imrecv)
VENTURI_SERVE_OBSERVER(MPI_Probe, probe)
VENTURI_SERVE_OBSERVER(MPI_Iprobe, iprobe)
VENTURI_SERVE_OBSERVER(MPI_Mprobe, mprobe)
VENTURI_SERVE_OBSERVER(MPI_Improbe, improbe)

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace venturi::dropin::messages
