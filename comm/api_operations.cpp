// The C API that moves data.
#include <venturi.h>

#include "comm/group.hpp"
#include "comm/handles.hpp"
#include "comm/requests.hpp"

using namespace venturi;

namespace {

/// Adds the operations that `request` makes for the communicator to the thread's group.
template <class Request>
venturiResult_t submit(const char* function, venturiComm_t comm, Request request) noexcept {
  return guarded(function, comm, [&] {
    Group& group = Group::current();
    group.call([&] {
      const std::shared_ptr<Communicator> communicator = find_communicator(comm);
      for (const Operation& operation : request(*communicator)) group.add(communicator, operation);
    });
  });
}

}  // namespace

venturiResult_t venturiSend(const void* sendbuff, size_t count, venturiDataType_t datatype,
                            int peer, venturiComm_t comm, venturiStream_t stream) {
  return submit(__func__, comm, [&](const Communicator& communicator) {
    return std::array{request_send(communicator, sendbuff, {count, datatype}, peer, stream)};
  });
}

venturiResult_t venturiRecv(void* recvbuff, size_t count, venturiDataType_t datatype, int peer,
                            venturiComm_t comm, venturiStream_t stream) {
  return submit(__func__, comm, [&](const Communicator& communicator) {
    return std::array{request_recv(communicator, recvbuff, {count, datatype}, peer, stream)};
  });
}

venturiResult_t venturiSendRecv(const void* sendbuff, size_t sendcount, int sendpeer,
                                void* recvbuff, size_t recvcount, int recvpeer,
                                venturiDataType_t datatype, venturiComm_t comm,
                                venturiStream_t stream) {
  return submit(__func__, comm, [&](const Communicator& communicator) {
    const std::array both = {
        request_send(communicator, sendbuff, {sendcount, datatype}, sendpeer, stream),
        request_recv(communicator, recvbuff, {recvcount, datatype}, recvpeer, stream)};
    check_disjoint(both[0], both[1]);
    return both;
  });
}

venturiResult_t venturiAllReduce(const void* sendbuff, void* recvbuff, size_t count,
                                 venturiDataType_t datatype, venturiRedOp_t op, venturiComm_t comm,
                                 venturiStream_t stream) {
  return submit(__func__, comm, [&](const Communicator& communicator) {
    return std::array{
        request_allreduce(communicator, sendbuff, recvbuff, {count, datatype}, op, stream)};
  });
}

venturiResult_t venturiGroupStart() {
  return guarded(__func__, nullptr, [] { Group::current().start(); });
}

venturiResult_t venturiGroupEnd() {
  return guarded(__func__, nullptr, [] { Group::current().end(); });
}
