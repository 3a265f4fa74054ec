// The functions on requests that we stand in for.
#include <mutex>

#include "dropin/mpi/guarded.hpp"
#include "dropin/mpi/messages/api.hpp"

namespace venturi::dropin::messages {
namespace {

/// What a persistent request was made with.
struct Recipe {
  Message message;
  std::optional<Mode> mode;  ///< Of a send.
  u64 bytes;
  std::optional<Payload> payload;  ///< If we start it. It keeps the type.
  std::shared_ptr<Context> context;
};

class Recipes {
 public:
  void add(MPI_Request handle, Recipe recipe) {
    const std::lock_guard lock(mutex_);
    by_handle_.insert_or_assign(handle, std::move(recipe));
    is_used_ = true;
  }

  void remove(MPI_Request handle) {
    if (!is_used_) return;
    const std::lock_guard lock(mutex_);
    by_handle_.erase(handle);
  }

  const Recipe* find(MPI_Request handle) {
    const std::lock_guard lock(mutex_);
    const auto found = by_handle_.find(handle);
    return found != by_handle_.end() ? &found->second : nullptr;
  }

 private:
  std::mutex mutex_;
  std::atomic<bool> is_used_ = false;
  std::unordered_map<MPI_Request, Recipe> by_handle_;
};

Recipes& recipes() {
  static auto* const all = new Recipes;
  return *all;
}

[[gnu::noinline]] int remember(int code, const Message& message, std::optional<Mode> mode,
                               const MPI_Request* handle) {
  if (code != MPI_SUCCESS) return code;
  recipes().remove(*handle);  // Fortran may have freed an earlier one.
  if (!message.moves_data()) return code;
  return guarded(message.comm, [&] {
    Recipe recipe{message, mode, message.buffer.bytes()};
    if (Exchange* const exchange = Exchange::running) {
      const Exchange::Lock lock(*exchange);
      recipe.context = exchange->contexts().of(message.comm);
    }
    if (recipe.context || (Exchange::entered() != nullptr && needs_host_copy(message.buffer)))
      recipe.message.buffer = recipe.payload.emplace(message.buffer).buffer;
    if (mode || recipe.payload) recipes().add(*handle, std::move(recipe));
    return MPI_SUCCESS;
  });
}

template <class Count, Mode mode>
int send_init(int (*stock)(const void*, Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request*),
              const void* start, Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request* handle) {
  return remember(stock(start, count, type, peer, tag, comm, handle),
                  {{start, count, type, 1}, peer, tag, comm}, mode, handle);
}

template <class Count>
int recv_init(int (*stock)(void*, Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request*),
              void* start, Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request* handle) {
  return remember(stock(start, count, type, peer, tag, comm, handle),
                  {{start, count, type, 1}, peer, tag, comm}, std::nullopt, handle);
}

/// Only MPI's own request still reaches a communicator that has been freed.
bool is_ours(const Recipe* recipe) {
  return recipe != nullptr && recipe->payload && Exchange::entered() != nullptr &&
         (!recipe->context || recipe->context->comm != MPI_COMM_NULL);
}

int start(int (*stock)(MPI_Request*), MPI_Request* handle) {
  if (handle == nullptr) return stock(handle);
  const Recipe* const recipe = recipes().find(*handle);
  if (is_ours(recipe)) {
    return guarded(recipe->message.comm, [&] {
      return Exchange::running->start(recipe->message, recipe->mode, *handle);
    });
  }
  const int code = stock(handle);
  if (code == MPI_SUCCESS && recipe != nullptr && recipe->mode) count_forwarded(recipe->bytes);
  return code;
}

std::span<MPI_Request> all_of(int count, MPI_Request* handles) {
  return {handles, handles != nullptr ? static_cast<size_t>(std::max(count, 0)) : 0};
}

int startall(int (*stock)(int, MPI_Request*), int count, MPI_Request* handles) {
  const std::span<MPI_Request> all = all_of(count, handles);
  int code = MPI_SUCCESS;
  if (Exchange::entered() != nullptr &&
      std::ranges::any_of(all, [](MPI_Request one) { return is_ours(recipes().find(one)); })) {
    for (auto at = all.begin(); at != all.end() && code == MPI_SUCCESS; ++at)
      code = start(PMPI_Start, &*at);
    return code;
  }
  code = stock(count, handles);
  for (MPI_Request handle : code == MPI_SUCCESS ? all : all.first(0)) {
    const Recipe* const recipe = recipes().find(handle);
    if (recipe != nullptr && recipe->mode) count_forwarded(recipe->bytes);
  }
  return code;
}

int request_free(int (*stock)(MPI_Request*), MPI_Request* handle) {
  if (handle != nullptr) recipes().remove(*handle);
  if (Exchange::entered() == nullptr || handle == nullptr) return stock(handle);
  return guarded(MPI_COMM_WORLD, [&] { return Exchange::running->let_go(handle); });
}

int cancel(int (*stock)(MPI_Request*), MPI_Request* handle) {
  if (Exchange::entered() == nullptr || handle == nullptr) return stock(handle);
  return guarded(MPI_COMM_WORLD, [&] { return Exchange::running->cancel(handle); });
}

template <class Stock, class Test>
int wait_for(int count, MPI_Request* handles, const Stock& stock, const Test& test) {
  if (Exchange::entered() == nullptr) return stock();
  return guarded(MPI_COMM_WORLD,
                 [&] { return Exchange::running->wait(all_of(count, handles), stock, test); });
}

template <class Stock>
int test_for(int count, MPI_Request* handles, const Stock& stock) {
  if (Exchange::entered() == nullptr) return stock();
  return guarded(MPI_COMM_WORLD,
                 [&] { return Exchange::running->test(all_of(count, handles), stock); });
}

int wait(int (*stock)(MPI_Request*, MPI_Status*), MPI_Request* handle, MPI_Status* status) {
  return wait_for(
      1, handle, [&] { return stock(handle, status); },
      [&](int* done) { return PMPI_Test(handle, done, status); });
}

int waitall(int (*stock)(int, MPI_Request*, MPI_Status*), int count, MPI_Request* handles,
            MPI_Status* statuses) {
  return wait_for(
      count, handles, [&] { return stock(count, handles, statuses); },
      [&](int* done) { return PMPI_Testall(count, handles, done, statuses); });
}

int waitany(int (*stock)(int, MPI_Request*, int*, MPI_Status*), int count, MPI_Request* handles,
            int* index, MPI_Status* status) {
  return wait_for(
      count, handles, [&] { return stock(count, handles, index, status); },
      [&](int* done) { return PMPI_Testany(count, handles, index, done, status); });
}

using Some = int(int, MPI_Request*, int*, int*, MPI_Status*);

int waitsome(Some* stock, int count, MPI_Request* handles, int* completed, int* indices,
             MPI_Status* statuses) {
  return wait_for(
      count, handles, [&] { return stock(count, handles, completed, indices, statuses); },
      [&](int* done) {
        const int code = PMPI_Testsome(count, handles, completed, indices, statuses);
        *done = completed != nullptr ? *completed : 1;
        return code;
      });
}

int test(int (*stock)(MPI_Request*, int*, MPI_Status*), MPI_Request* handle, int* done,
         MPI_Status* status) {
  return test_for(1, handle, [&] { return stock(handle, done, status); });
}

int testall(int (*stock)(int, MPI_Request*, int*, MPI_Status*), int count, MPI_Request* handles,
            int* done, MPI_Status* statuses) {
  return test_for(count, handles, [&] { return stock(count, handles, done, statuses); });
}

int testany(int (*stock)(int, MPI_Request*, int*, int*, MPI_Status*), int count,
            MPI_Request* handles, int* index, int* done, MPI_Status* status) {
  return test_for(count, handles, [&] { return stock(count, handles, index, done, status); });
}

int testsome(Some* stock, int count, MPI_Request* handles, int* completed, int* indices,
             MPI_Status* statuses) {
  return test_for(count, handles,
                  [&] { return stock(count, handles, completed, indices, statuses); });
}

int get_status(int (*stock)(MPI_Request, int*, MPI_Status*), MPI_Request handle, int* done,
               MPI_Status* status) {
  return test_for(1, &handle, [&] { return stock(handle, done, status); });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are MPI's.
extern "C" {

VENTURI_SERVE_COUNTS(MPI_Send_init, send_init, Mode::standard)
VENTURI_SERVE_COUNTS(MPI_Ssend_init, send_init, Mode::synchronous)
VENTURI_SERVE_COUNTS(MPI_Bsend_init, send_init, Mode::buffered)
VENTURI_SERVE_COUNTS(MPI_Rsend_init, send_init, Mode::ready)
VENTURI_SERVE_COUNTS(MPI_Recv_init, recv_init)
auto* venturi_MPI_Start = start;
auto* venturi_MPI_Startall = startall;
auto* venturi_MPI_Request_free = request_free;
auto* venturi_MPI_Cancel = cancel;
VENTURI_SERVE_OBSERVER(MPI_Wait, wait)
VENTURI_SERVE_OBSERVER(MPI_Waitall, waitall)
VENTURI_SERVE_OBSERVER(MPI_Waitany, waitany)
VENTURI_SERVE_OBSERVER(MPI_Waitsome, waitsome)
VENTURI_SERVE_OBSERVER(MPI_Test, test)
VENTURI_SERVE_OBSERVER(MPI_Testall, testall)
VENTURI_SERVE_OBSERVER(MPI_Testany, testany)
VENTURI_SERVE_OBSERVER(MPI_Testsome, testsome)
VENTURI_SERVE_OBSERVER(MPI_Request_get_status, get_status)

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace venturi::dropin::messages
