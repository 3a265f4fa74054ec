// What keeps an exchange going: its polling, its absences and its requests.
#include "dropin/mpi/messages/exchange.hpp"

#include <climits>

#include "dropin/common.hpp"
#include "dropin/mpi/messages/away.hpp"
#include "pipeline/transport/mpi/mpi.hpp"

namespace venturi::dropin::messages {
namespace {

bool mpi_has_threads() {
  int level = 0;
  PMPI_Query_thread(&level);
  return level == MPI_THREAD_MULTIPLE;
}

}  // namespace

Exchange::Exchange(const Job* job, const Options& options, const Front& front)
    : front_(front),
      has_threads_(mpi_has_threads()),
      policy_(job, options),
      channel_(job != nullptr ? job->comm() : MPI_COMM_SELF),
      coder_(options, options.staging_bytes / 2),
      sender_(channel_, coder_, policy_),
      receiver_(channel_, coder_, policy_, contexts_, options.staging_bytes / 2) {}

void Exchange::close() {
  leave();
  channel_.close();
  sender_.advance();
  requests_.close();
}

void Exchange::hand_over() {
  sender_.hand_over();
  receiver_.hand_over();
}

void Exchange::leave() {
  const Lock lock(*this);
  if (away_++ == 0) hand_over();
}

// The program may take the call that it has been in for a sign that a freed receive is complete.
void Exchange::come_back() {
  const Lock lock(*this);
  --away_;
  if (requests_.has_orphans()) requests_.collect();
}

[[gnu::noinline]] void Exchange::note_thread() {
  struct Caller {
    explicit Caller(Exchange& exchange) {
      const Lock lock(exchange);
      ++calling_threads;
    }
    ~Caller() { --calling_threads; }
    Caller(const Caller&) = delete;
    Caller& operator=(const Caller&) = delete;
  };
  static thread_local const Caller caller(*this);
}

bool Exchange::attends() {
  if (const char* why = away_ == 0 ? front_.find_bypass() : nullptr) {
    say_once(LogLevel::warn, why);
    leave();
  }
  return away_ == 0;
}

void Exchange::track_short_receives() {
  short_receives_.drain([&](const ShortReceives::Receive& known) {
    std::unique_ptr<Incoming> receive =
        receiver_.make(known.context->shared_from_this(), {{}, known.source, known.tag}, false);
    receive->native = known.request;
    requests_.add(known.request, Requests::Handle::native, std::move(receive));
  });
}

[[gnu::noinline]] void Exchange::serve() {
  while (const std::optional<Note> note = channel_.receive()) {
    if (note->kind == Note::offer || note->kind == Note::withdrawal) {
      receiver_.on_note(*note, !attends());
    } else {
      sender_.on_note(*note);
    }
  }
  if (receiver_.has_offers()) track_short_receives();
  if (requests_.is_swapped()) {
    receiver_.release_all();
  } else {
    receiver_.match(away_ == 0);
  }
  sender_.advance();
  receiver_.advance();
}

// A mutex is not fair, so a thread that polls would keep it.
void Exchange::let_others_in() {
  if (waiting_threads_ > 0) std::this_thread::yield();
}

[[gnu::noinline]] int Exchange::await(MPI_Request* handle, MPI_Status* status) {
  return wait(
      {handle, 1}, [&] { return PMPI_Wait(handle, status); },
      [&](int* done) { return PMPI_Test(handle, done, status); });
}

std::optional<u64> Exchange::plain_bytes_of(const Message& message) {
  if (!message.moves_data()) return 0;
  const u64 bytes = message.buffer.bytes();
  const bool is_plain = message.buffer.count <= INT_MAX &&
                        (bytes < least_offered_bytes || !contexts_.of(message.comm)) &&
                        !needs_host_copy(message.buffer);
  return is_plain ? std::optional(bytes) : std::nullopt;
}

void Exchange::add_with_token(const Start& start, std::unique_ptr<Transfer> transfer) {
  if (!start.is_persistent)
    check_mpi(prepare_send(channel_.to_self().in(bytes_at(nullptr, 0)), start.handle),
              "MPI_Send_init");
  requests_.add(*start.handle,
                start.is_persistent ? Requests::Handle::persistent : Requests::Handle::token,
                std::move(transfer));
}

int Exchange::start(const Message& message, std::optional<Mode> mode, MPI_Request handle) {
  const Start start{.handle = &handle, .is_persistent = true};
  if (const Lock lock(*this); requests_.find(handle) != nullptr) {
    PMPI_Comm_call_errhandler(message.comm, MPI_ERR_REQUEST);
    return MPI_ERR_REQUEST;
  }
  return mode ? begin_send(message, *mode, start) : begin_receive(message, start);
}

// A message that the ranks have agreed on is matched, so it is too late.
int Exchange::cancel(MPI_Request* handle) {
  const Lock lock(*this);
  track_short_receives();
  Transfer* const transfer = requests_.find(*handle);
  if (transfer == nullptr) return PMPI_Cancel(handle);
  poll();
  if (!transfer->leave_to_mpi()) return MPI_SUCCESS;
  transfer->on_giving_up();
  return PMPI_Cancel(&transfer->native);
}

int Exchange::let_go(MPI_Request* handle) {
  for (;; let_others_in()) {
    const Lock lock(*this);
    track_short_receives();
    Transfer* const transfer = requests_.find(*handle);
    if (transfer == nullptr) return PMPI_Request_free(handle);
    transfer->leave_to_mpi();
    if (transfer->must_be_awaited() && !transfer->is_ready()) {
      poll();
      continue;
    }
    transfer->on_giving_up();
    requests_.let_go(handle);
    return MPI_SUCCESS;
  }
}

void Exchange::forget(Context& context) {
  track_short_receives();
  contexts_.remove(context);
}

Away::Away() : exchange_(Exchange::entered()) {
  if (exchange_ != nullptr) exchange_->leave();
}

Away::~Away() {
  if (exchange_ != nullptr) exchange_->come_back();
}

int end_context(MPI_Comm comm, const std::function<int()>& end) {
  Exchange* const exchange = Exchange::running;
  if (exchange == nullptr) return end();
  const Away away;
  std::optional<Exchange::Lock> lock(std::in_place, *exchange);
  const std::shared_ptr<Context> context = exchange->contexts().of(comm);
  exchange->protect_reserved({{}, MPI_ANY_SOURCE, MPI_ANY_TAG, comm});
  lock.reset();
  const int code = end();
  lock.emplace(*exchange);
  if (context && code == MPI_SUCCESS) exchange->forget(*context);
  return code;
}

}  // namespace venturi::dropin::messages
