// Makes the calls that send, receive and probe.
#include "tests/differential/mpi_messages.hpp"

// Where MPI has functions for large counts, some calls take those.
#if MPI_VERSION >= 4
#define CALL_EITHER(function, ...) \
  (own.one_in(4) ? function##_c(__VA_ARGS__) : function(__VA_ARGS__))
#else
#define CALL_EITHER(function, ...) function(__VA_ARGS__)
#endif

namespace venturi::test::messages {
namespace {

const Bytes& blank() {
  static const Bytes bytes(16 * kib, 0xc3);
  return bytes;
}

/// Open MPI 4.1 writes all of a large message that it should truncate.
size_t slack_of(const Message& message) {
  return is_open_mpi && message.overflows()
             ? static_cast<size_t>(message.numbers) * message.number.bytes()
             : 0;
}

template <class... Arguments>
int call_send(Mode mode, Call call, [[maybe_unused]] Dice& own, MPI_Request* request,
              Arguments... all) {
  using enum Mode;
  if (call == Call::blocking) {
    return mode == standard      ? CALL_EITHER(MPI_Send, all...)
           : mode == synchronous ? CALL_EITHER(MPI_Ssend, all...)
           : mode == ready       ? CALL_EITHER(MPI_Rsend, all...)
                                 : CALL_EITHER(MPI_Bsend, all...);
  }
  if (call == Call::immediate) {
    return mode == standard      ? CALL_EITHER(MPI_Isend, all..., request)
           : mode == synchronous ? CALL_EITHER(MPI_Issend, all..., request)
           : mode == ready       ? CALL_EITHER(MPI_Irsend, all..., request)
                                 : CALL_EITHER(MPI_Ibsend, all..., request);
  }
  return mode == standard      ? CALL_EITHER(MPI_Send_init, all..., request)
         : mode == synchronous ? CALL_EITHER(MPI_Ssend_init, all..., request)
         : mode == ready       ? CALL_EITHER(MPI_Rsend_init, all..., request)
                               : CALL_EITHER(MPI_Bsend_init, all..., request);
}

const char* name_of_call(Call call) {
  return std::array{"blocking", "immediate", "persistent"}[static_cast<size_t>(call)];
}

}  // namespace

Transfer::Transfer(const Message& of, bool sends, Dice& dice, MemorySpace space)
    : message(of),
      is_send(sends),
      area(dice, space, shape().bytes, sends ? of.contents() : blank(), slack_of(of)) {}

Shape Transfer::shape() const {
  return {is_send ? message.sent : message.taken, message.number,
          is_send ? message.numbers : message.room};
}

std::string Transfer::describe(const MPI_Status& status) const {
  int is_cancelled = 0;
  MPI_Test_cancelled(&status, &is_cancelled);
  // MPI defines no other field then.
  if (is_cancelled != 0 || is_send) return concat(" cancelled ", is_cancelled);
  // MPICH 4.0 gives what earlier calls have left in one shared request.
  if (!is_open_mpi && message.from == nobody && status.MPI_SOURCE <= 0) return " from nobody";
  std::string envelope = concat(" source ", status.MPI_SOURCE, " tag ", status.MPI_TAG);
  // MPICH 4.0 can leave an earlier message's count.
  if (!is_open_mpi && message.overflows()) return envelope;
  const Shape taken = shape();
  int count = 0;
  int elements = 0;
  MPI_Get_count(&status, taken.type, &count);
  // An empty type has no elements to count, and MPICH may divide by its size.
  if (is_open_mpi || message.room > 0) MPI_Get_elements(&status, taken.type, &elements);
  return concat(envelope, " count ", count, " elements ", elements);
}

void Transfer::settle(int code, const MPI_Status* status) {
  is_active = false;
  seen += concat(" code ", class_of(code), " data ", area.digest(),
                 request == MPI_REQUEST_NULL ? " null" : " kept");
  if (status != nullptr && has_status) {
    source = status->MPI_SOURCE;
    seen += describe(*status);
    if (class_of(code) == MPI_ERR_IN_STATUS) seen += concat(" error ", class_of(status->MPI_ERROR));
  }
  if (is_send) area.fill(blank());
  if (partner != nullptr) partner->settle(code, nullptr);
}

Step Party::step_of(size_t transfer) const {
  return {step.stage, concat(step.name, '/', transfer), Dice(0)};
}

Transfer& Party::add(const Message& message, bool is_send, const std::string& how) {
  step_of(transfers_.size())
      .write("does", concat(how, is_send ? " send of " : " receive of ", message.numbers, ' ',
                            message.number.name, message.is_noise ? " of noise (" : " (",
                            Shape::name_of(message.sent), " to ", Shape::name_of(message.taken),
                            ", room for ", message.room, "), member ", message.from,
                            message.any_source ? " as any" : "", " to ", message.to, ", tag ",
                            message.tag, message.any_tag ? " as any" : ""));
  const bool is_buffered = is_send && message.mode == Mode::buffered;
  if (is_buffered) attach_buffer();
  return transfers_.emplace_back(message, is_send, own,
                                 is_buffered ? MemorySpace::host : step.stage.space);
}

void Party::attach_buffer() {
  if (attached_) return;
  attached_.emplace(MemorySpace::host, 16 * mib);
  MPI_Buffer_attach(attached_->data(), static_cast<int>(attached_->size()));
}

Transfer* Party::prepare_send(const Message& message, Call call) {
  if (message.from != self) return nullptr;
  const std::array modes = {"", " synchronous", " ready", " buffered"};
  Transfer& out =
      add(message, true, concat(name_of_call(call), modes[static_cast<size_t>(message.mode)]));
  const Shape shape = out.shape();
  const int code = call_send(message.mode, call, own, &out.request, out.area.data(), shape.count,
                             shape.type, rank_of(message.to), message.tag, comm);
  out.is_active = call == Call::immediate;
  if (call == Call::blocking || code != MPI_SUCCESS) out.settle(code, nullptr);
  return &out;
}

MPI_Message Party::look_for(Transfer& transfer, Look look) {
  const int source = source_of(transfer.message);
  const int tag = tag_of(transfer.message);
  MPI_Message matched = MPI_MESSAGE_NULL;
  MPI_Status status{};
  int code = MPI_SUCCESS;
  switch (look) {
    case Look::none: return matched;
    case Look::probe: code = MPI_Probe(source, tag, comm, &status); break;
    case Look::mprobe: code = MPI_Mprobe(source, tag, comm, &matched, &status); break;
    case Look::iprobe:
      code = poll([&](int* flag) { return MPI_Iprobe(source, tag, comm, flag, &status); });
      break;
    case Look::improbe:
      code =
          poll([&](int* flag) { return MPI_Improbe(source, tag, comm, flag, &matched, &status); });
  }
  transfer.seen += concat(" probe ", class_of(code), transfer.describe(status),
                          matched == MPI_MESSAGE_NO_PROC ? " of nobody," : ",");
  // A program asks for the message that it has found.
  if (transfer.message.any_source)
    transfer.message.from = status.MPI_SOURCE + (self < low_members ? low_members : 0);
  if (transfer.message.any_tag && source != MPI_PROC_NULL) transfer.message.tag = status.MPI_TAG;
  transfer.message.any_source = transfer.message.any_tag = false;
  return matched;
}

Transfer* Party::prepare_receive(const Message& message, Call call, Look look) {
  if (message.to != self) return nullptr;
  if (look >= Look::mprobe && call == Call::persistent) call = Call::immediate;
  const std::array looks = {"", "probe, ", "iprobe, ", "mprobe, ", "improbe, "};
  Transfer& in = add(message, false, concat(looks[static_cast<size_t>(look)], name_of_call(call)));
  MPI_Message matched = look_for(in, look);
  const Shape shape = in.shape();
  MPI_Status filled{};
  const bool ignores_status = own.one_in(4) && !message.any_source;
  MPI_Status* status = ignores_status ? MPI_STATUS_IGNORE : &filled;
  const auto post = [&](auto... all) {
    if (look >= Look::mprobe) {
      return call == Call::blocking ? CALL_EITHER(MPI_Mrecv, all..., &matched, status)
                                    : CALL_EITHER(MPI_Imrecv, all..., &matched, &in.request);
    }
    const int source = source_of(in.message);
    const int tag = tag_of(in.message);
    if (call == Call::blocking) return CALL_EITHER(MPI_Recv, all..., source, tag, comm, status);
    return call == Call::immediate
               ? CALL_EITHER(MPI_Irecv, all..., source, tag, comm, &in.request)
               : CALL_EITHER(MPI_Recv_init, all..., source, tag, comm, &in.request);
  };
  const int code = post(in.area.data(), shape.count, shape.type);
  // After an error, MPICH leaves a handle that it has freed.
  if (matched != MPI_MESSAGE_NULL && code == MPI_SUCCESS) in.seen += " message kept";
  in.is_active = call == Call::immediate;
  if (call == Call::blocking || code != MPI_SUCCESS)
    in.settle(code, ignores_status || call != Call::blocking ? nullptr : status);
  return &in;
}

Transfer* Party::send(const Message& message, Call call) {
  Transfer* out = prepare_send(message, call);
  if (out != nullptr && call == Call::persistent) start({out});
  return out;
}

Transfer* Party::receive(const Message& message, Call call, Look look) {
  Transfer* in = prepare_receive(message, call, look);
  if (in != nullptr && call == Call::persistent && !in->is_active) start({in});
  return in;
}

void Party::pass(const Message& message) {
  send(message, message.from == message.to ? Call::immediate : Call::blocking);
  receive(message, Call::blocking);
}

void Party::start(const std::vector<Transfer*>& persistent) {
  std::vector<MPI_Request> requests;
  for (Transfer* transfer : persistent) {
    ++transfer->message.seed;
    transfer->area.fill(transfer->is_send ? transfer->message.contents() : blank());
    requests.push_back(transfer->request);
  }
  if (requests.empty()) return;
  const int code = requests.size() == 1
                       ? MPI_Start(requests.data())
                       : MPI_Startall(static_cast<int>(requests.size()), requests.data());
  for (size_t index = 0; Transfer * transfer : persistent) {
    transfer->request = requests[index++];
    transfer->is_active = true;
    transfer->seen += concat(" start ", class_of(code));
  }
}

void Party::send_and_receive(const Message& out, const Message& in, bool replaces) {
  Transfer* sent = replaces ? nullptr : &add(out, true, "combined");
  Transfer& taken = add(in, false, replaces ? "replacing" : "combined");
  if (replaces) taken.area.fill(out.contents());
  taken.partner = sent;
  const Shape to = taken.shape();
  const Shape from = (replaces ? taken : *sent).shape();
  const int target = rank_of(out.to);
#if MPI_VERSION >= 4
  // These are new in MPICH 4.0, so only their plain use is compared.
  const bool is_simple = !in.any_source && !in.any_tag && in.from != nobody && out.to != nobody &&
                         in.taken == Shape::plain && out.sent == Shape::plain;
  if (own.one_in(4) && is_simple) {
    const int code = replaces
                         ? CALL_EITHER(MPI_Isendrecv_replace, taken.area.data(), to.count, to.type,
                                       target, out.tag, source_of(in), in.tag, comm, &taken.request)
                         : CALL_EITHER(MPI_Isendrecv, sent->area.data(), from.count, from.type,
                                       target, out.tag, taken.area.data(), to.count, to.type,
                                       source_of(in), in.tag, comm, &taken.request);
    taken.seen += concat(" start ", class_of(code));
    taken.is_active = true;
    taken.has_status = false;
    return;
  }
#endif
  MPI_Status filled{};
  const bool ignores_status = own.one_in(4);
  MPI_Status* status = ignores_status ? MPI_STATUS_IGNORE : &filled;
  const int code = replaces
                       ? CALL_EITHER(MPI_Sendrecv_replace, taken.area.data(), to.count, to.type,
                                     target, out.tag, source_of(in), tag_of(in), comm, status)
                       : CALL_EITHER(MPI_Sendrecv, sent->area.data(), from.count, from.type, target,
                                     out.tag, taken.area.data(), to.count, to.type, source_of(in),
                                     tag_of(in), comm, status);
  taken.settle(code, ignores_status ? nullptr : status);
}

void Party::finish() {
  complete();
  if (attached_) {
    void* start = nullptr;
    int bytes = 0;
    MPI_Buffer_detach(static_cast<void*>(&start), &bytes);
    seen += concat(" detached ", start == attached_->data() ? bytes : -1);
  }
  for (size_t index = 0; Transfer & transfer : transfers_) {
    if (transfer.request != MPI_REQUEST_NULL) {
      transfer.seen += concat(" free ", class_of(MPI_Request_free(&transfer.request)));
      if (transfer.request != MPI_REQUEST_NULL) transfer.seen += " kept";
    }
    step_of(index++).write("gives", transfer.seen);
  }
  if (needs_barrier) MPI_Barrier(place.comm);
  step.write("gives", seen);
}

}  // namespace venturi::test::messages

#undef CALL_EITHER
