// The C API that moves data.
#include <venturi.h>

#include "base/trace.hpp"
#include "comm/api/api_group.hpp"
#include "comm/api/handles.hpp"
#include "comm/calls/requests.hpp"

using namespace venturi;

namespace {

/// Adds the operations that `make` gives for the communicator to the thread's group.
template <class Make>
venturiResult_t submit_all(const char* function, venturiComm_t comm, Make make) noexcept {
  return guarded(function, comm, [&] {
    const trace::Range range(function);
    ApiGroup& group = ApiGroup::current();
    group.call([&] {
      const std::shared_ptr<Communicator> communicator = find_communicator(comm);
      for (const Operation& operation : make(*communicator)) group.add(communicator, operation);
    });
  });
}

venturiResult_t submit(const char* function, venturiComm_t comm, const Request& request) noexcept {
  return submit_all(function, comm, [&](const Communicator& communicator) {
    return std::array{make_operation(communicator, request)};
  });
}

using Kind = OperationKind;

}  // namespace

venturiResult_t venturiSend(const void* sendbuff, size_t count, venturiDataType_t datatype,
                            int peer, venturiComm_t comm, venturiStream_t stream) {
  return submit(__func__, comm, {Kind::send, sendbuff, nullptr, count, datatype, {}, peer, stream});
}

venturiResult_t venturiRecv(void* recvbuff, size_t count, venturiDataType_t datatype, int peer,
                            venturiComm_t comm, venturiStream_t stream) {
  return submit(__func__, comm, {Kind::recv, nullptr, recvbuff, count, datatype, {}, peer, stream});
}

venturiResult_t venturiSendRecv(const void* sendbuff, size_t sendcount, int sendpeer,
                                void* recvbuff, size_t recvcount, int recvpeer,
                                venturiDataType_t datatype, venturiComm_t comm,
                                venturiStream_t stream) {
  return submit_all(__func__, comm, [&](const Communicator& communicator) {
    const Request send{Kind::send, sendbuff, nullptr, sendcount, datatype, {}, sendpeer, stream};
    const Request recv{Kind::recv, nullptr, recvbuff, recvcount, datatype, {}, recvpeer, stream};
    const std::array both = {make_operation(communicator, send),
                             make_operation(communicator, recv)};
    check_disjoint(both[0], both[1]);
    return both;
  });
}

venturiResult_t venturiAllReduce(const void* sendbuff, void* recvbuff, size_t count,
                                 venturiDataType_t datatype, venturiRedOp_t op, venturiComm_t comm,
                                 venturiStream_t stream) {
  return submit(__func__, comm,
                {Kind::allreduce, sendbuff, recvbuff, count, datatype, op, {}, stream});
}

venturiResult_t venturiReduceScatter(const void* sendbuff, void* recvbuff, size_t recvcount,
                                     venturiDataType_t datatype, venturiRedOp_t op,
                                     venturiComm_t comm, venturiStream_t stream) {
  return submit(__func__, comm,
                {Kind::reducescatter, sendbuff, recvbuff, recvcount, datatype, op, {}, stream});
}

venturiResult_t venturiReduce(const void* sendbuff, void* recvbuff, size_t count,
                              venturiDataType_t datatype, venturiRedOp_t op, int root,
                              venturiComm_t comm, venturiStream_t stream) {
  return submit(__func__, comm,
                {Kind::reduce, sendbuff, recvbuff, count, datatype, op, root, stream});
}

venturiResult_t venturiAllGather(const void* sendbuff, void* recvbuff, size_t sendcount,
                                 venturiDataType_t datatype, venturiComm_t comm,
                                 venturiStream_t stream) {
  return submit(__func__, comm,
                {Kind::allgather, sendbuff, recvbuff, sendcount, datatype, {}, {}, stream});
}

venturiResult_t venturiBroadcast(const void* sendbuff, void* recvbuff, size_t count,
                                 venturiDataType_t datatype, int root, venturiComm_t comm,
                                 venturiStream_t stream) {
  return submit(__func__, comm,
                {Kind::broadcast, sendbuff, recvbuff, count, datatype, {}, root, stream});
}

venturiResult_t venturiBcast(void* buff, size_t count, venturiDataType_t datatype, int root,
                             venturiComm_t comm, venturiStream_t stream) {
  return submit(__func__, comm, {Kind::broadcast, buff, buff, count, datatype, {}, root, stream});
}

venturiResult_t venturiGather(const void* sendbuff, void* recvbuff, size_t count,
                              venturiDataType_t datatype, int root, venturiComm_t comm,
                              venturiStream_t stream) {
  return submit(__func__, comm,
                {Kind::gather, sendbuff, recvbuff, count, datatype, {}, root, stream});
}

venturiResult_t venturiScatter(const void* sendbuff, void* recvbuff, size_t count,
                               venturiDataType_t datatype, int root, venturiComm_t comm,
                               venturiStream_t stream) {
  return submit(__func__, comm,
                {Kind::scatter, sendbuff, recvbuff, count, datatype, {}, root, stream});
}

venturiResult_t venturiAlltoAll(const void* sendbuff, void* recvbuff, size_t count,
                                venturiDataType_t datatype, venturiComm_t comm,
                                venturiStream_t stream) {
  return submit(__func__, comm,
                {Kind::alltoall, sendbuff, recvbuff, count, datatype, {}, {}, stream});
}

venturiResult_t venturiAlltoAllv(const void* sendbuff, const size_t* sendcounts,
                                 const size_t* sdispls, void* recvbuff, const size_t* recvcounts,
                                 const size_t* rdispls, venturiDataType_t datatype,
                                 venturiComm_t comm, venturiStream_t stream) {
  return submit_all(__func__, comm, [&](const Communicator& communicator) {
    return make_swaps(communicator, {Kind::swap, sendbuff, recvbuff, {}, datatype, {}, {}, stream},
                      {&required(sendcounts, "sendcounts"), &required(sdispls, "sdispls")},
                      {&required(recvcounts, "recvcounts"), &required(rdispls, "rdispls")});
  });
}

venturiResult_t venturiSendDelta(const void* sendbuff, const void* base, size_t count,
                                 venturiDataType_t datatype, int peer, venturiComm_t comm,
                                 venturiStream_t stream) {
  return submit(__func__, comm,
                {Kind::send, sendbuff, nullptr, count, datatype, {}, peer, stream, base});
}

venturiResult_t venturiRecvDelta(void* recvbuff, const void* base, size_t count,
                                 venturiDataType_t datatype, int peer, venturiComm_t comm,
                                 venturiStream_t stream) {
  return submit(__func__, comm,
                {Kind::recv, nullptr, recvbuff, count, datatype, {}, peer, stream, base});
}

venturiResult_t venturiBroadcastDelta(const void* sendbuff, void* recvbuff, const void* base,
                                      size_t count, venturiDataType_t datatype, int root,
                                      venturiComm_t comm, venturiStream_t stream) {
  return submit(__func__, comm,
                {Kind::broadcast, sendbuff, recvbuff, count, datatype, {}, root, stream, base});
}

venturiResult_t venturiAllGatherDelta(const void* sendbuff, void* recvbuff, const void* base,
                                      size_t sendcount, venturiDataType_t datatype,
                                      venturiComm_t comm, venturiStream_t stream) {
  return submit(__func__, comm,
                {Kind::allgather, sendbuff, recvbuff, sendcount, datatype, {}, {}, stream, base});
}

venturiResult_t venturiRedOpCreatePreMulSum(venturiRedOp_t* op, const void* scalar,
                                            venturiDataType_t datatype,
                                            venturiScalarResidence_t residence,
                                            venturiComm_t comm) {
  return guarded(__func__, comm, [&] {
    required(op, "op");
    if (residence != venturiScalarDevice && residence != venturiScalarHostImmediate) {
      throw Error(Status::invalid_argument, "the residence ", static_cast<int>(residence),
                  " is not a venturiScalarResidence_t");
    }
    const std::shared_ptr<Communicator> communicator = find_communicator(comm);
    *op = static_cast<venturiRedOp_t>(communicator->operators().add(
        make_operator(*communicator, scalar, datatype, residence == venturiScalarDevice)));
  });
}

venturiResult_t venturiRedOpDestroy(venturiRedOp_t op, venturiComm_t comm) {
  return guarded(__func__, comm, [&] { find_communicator(comm)->operators().remove(op); });
}

venturiResult_t venturiGroupStart() {
  return guarded(__func__, nullptr, [] { ApiGroup::current().start(); });
}

venturiResult_t venturiGroupEnd() {
  return guarded(__func__, nullptr, [] {
    const trace::Range range("venturiGroupEnd");
    ApiGroup::current().end();
  });
}
