#include "dropin/mpi/messages/stock.hpp"

#include <array>
#include <climits>

#include "dropin/mpi/returned_errors.hpp"
#include "pipeline/transport/mpi/mpi.hpp"

namespace venturi::dropin::messages {
namespace {

/// One element that stands for all of a buffer's.
[[gnu::noinline]] MPI_Datatype type_of_all(const MpiBuffer& buffer) {
  constexpr int block = 1 << 30;
  const auto blocks = static_cast<int>(buffer.count / block);
  MPI_Aint lowest = 0;
  MPI_Aint extent = 0;
  PMPI_Type_get_extent(buffer.type, &lowest, &extent);
  std::array<MPI_Datatype, 2> types = {buffer.type, buffer.type};
  PMPI_Type_contiguous(block, buffer.type, types.data());
  const std::array counts = {blocks, static_cast<int>(buffer.count % block)};
  const std::array<MPI_Aint, 2> places = {0, extent * block * blocks};
  MPI_Datatype all = MPI_DATATYPE_NULL;
  PMPI_Type_create_struct(2, counts.data(), places.data(), types.data(), &all);
  PMPI_Type_free(types.data());
  PMPI_Type_commit(&all);
  return all;
}

/// Not every MPI has functions for large counts.
template <class Function, class... Rest>
int call_with(Function* function, const MpiBuffer& buffer, Rest... rest) {
  void* const start = const_cast<void*>(buffer.start);
  if (buffer.count <= INT_MAX)
    return function(start, static_cast<int>(buffer.count), buffer.type, rest...);
  MPI_Datatype all = type_of_all(MpiBuffer(buffer));
  const int code = function(start, 1, all, rest...);
  PMPI_Type_free(&all);
  return code;
}

template <class Function, class... Rest>
int call_for(Function* function, const Message& message, Rest... rest) {
  return call_with(function, message.buffer, message.peer, message.tag, message.comm, rest...);
}

}  // namespace

int stock_send(const Message& message, Mode mode) {
  static constexpr std::array by_mode = {PMPI_Send, PMPI_Ssend, PMPI_Bsend, PMPI_Send};
  return call_for(by_mode[static_cast<size_t>(mode)], message);
}

int stock_receive(const Message& message, MPI_Status* status) {
  return call_for(PMPI_Recv, message, status);
}

int stock_send_and_receive(const Message& sent, const Message& received, MPI_Status* status) {
  return call_with(PMPI_Sendrecv, sent.buffer, sent.peer, sent.tag,
                   const_cast<void*>(received.buffer.start),
                   static_cast<int>(received.buffer.count), received.buffer.type, received.peer,
                   received.tag, received.comm, status);
}

int post_send(const Message& message, Mode mode, MPI_Request* request) {
  static constexpr std::array by_mode = {PMPI_Isend, PMPI_Issend, PMPI_Ibsend, PMPI_Isend};
  return call_for(by_mode[static_cast<size_t>(mode)], message, request);
}

int post_receive(const Message& message, MPI_Request* request) {
  return call_for(PMPI_Irecv, message, request);
}

int post_matched_receive(const MpiBuffer& buffer, MPI_Message* matched, MPI_Request* request) {
  return call_with(PMPI_Imrecv, buffer, matched, request);
}

int prepare_send(const Message& message, MPI_Request* request) {
  return call_for(PMPI_Send_init, message, request);
}

int prepare_receive(const Message& message, MPI_Request* request) {
  return call_for(PMPI_Recv_init, message, request);
}

int check(int (*prepare)(const Message&, MPI_Request*), const Message& message) {
  MPI_Request request = MPI_REQUEST_NULL;
  const int code = prepare(message, &request);
  return code == MPI_SUCCESS ? PMPI_Request_free(&request) : code;
}

bool has_moved(int code) {
  int kind = MPI_SUCCESS;
  if (code != MPI_SUCCESS) PMPI_Error_class(code, &kind);
  return kind == MPI_SUCCESS || kind == MPI_ERR_TRUNCATE;
}

bool has_completed(MPI_Request& request, MPI_Status* status) {
  int done = 0;
  check_mpi(PMPI_Test(&request, &done, status), "an MPI transfer");
  return done != 0;
}

bool peek(MPI_Request request, MPI_Status& status) {
#ifndef OPEN_MPI
  // MPICH raises the request's error here, and again in the wait. That is better than to silence
  // another thread's.
  std::optional<ReturnedErrors> quietly;
  if (calling_threads <= 1) quietly.emplace(MPI_COMM_WORLD);
#endif
  int done = 0;
  PMPI_Request_get_status(request, &done, &status);
  return done != 0;
}

u64 bytes_in(const MPI_Status& status) {
  MPI_Count bytes = 0;
  PMPI_Get_elements_x(&status, MPI_BYTE, &bytes);
  return static_cast<u64>(bytes);
}

bool is_cancelled(const MPI_Status& status) {
  int cancelled = 0;
  PMPI_Test_cancelled(&status, &cancelled);
  return cancelled != 0;
}

void describe(const Result& result, MPI_Status* status) {
  status->MPI_SOURCE = result.source;
  status->MPI_TAG = result.tag;
  PMPI_Status_set_elements_x(status, MPI_BYTE, static_cast<MPI_Count>(result.bytes));
  PMPI_Status_set_cancelled(status, 0);
}

MPI_Request start_request(const Result& result) {
  const auto query = [](void* state, MPI_Status* status) {
    describe(*static_cast<Result*>(state), status);
    return status->MPI_ERROR = static_cast<Result*>(state)->error;
  };
  const auto release = [](void* state) {
    delete static_cast<Result*>(state);
    return MPI_SUCCESS;
  };
  const auto cancel = [](void* /*state*/, int /*is_complete*/) { return MPI_SUCCESS; };
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(PMPI_Grequest_start(query, release, cancel, new Result(result), &request),
            "MPI_Grequest_start");
  return request;
}

MPI_Request completed_request(const Result& result) {
  MPI_Request request = start_request(result);
  PMPI_Grequest_complete(request);
  return request;
}

}  // namespace venturi::dropin::messages
