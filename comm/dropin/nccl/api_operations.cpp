// The functions of NCCL's that move data.
#include "comm/dropin/nccl/group.hpp"

using namespace venturi;
using namespace venturi::dropin;
using Kind = OperationKind;

namespace {

template <class Forward>
ncclResult_t submit(ncclComm_t comm, const Request& request, const Forward& forward) noexcept {
  return stand_in(forward,
                  [&] { return NcclGroup::current().submit(comm, request, std::cref(forward)); });
}

template <class End>
ncclResult_t end_group(bool runs, const End& end) noexcept {
  return stand_in(
      end, [&] { return NcclGroup::current().end([&] { return from_stock(end()); }, runs); });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NCCL's.
extern "C" {

ncclResult_t ncclSend(const void* sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return submit(comm, {Kind::send, sendbuff, nullptr, count, datatype, {}, peer, stream},
                [&] { return nccl().ncclSend(sendbuff, count, datatype, peer, comm, stream); });
}

ncclResult_t ncclRecv(void* recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return submit(comm, {Kind::recv, nullptr, recvbuff, count, datatype, {}, peer, stream},
                [&] { return nccl().ncclRecv(recvbuff, count, datatype, peer, comm, stream); });
}

ncclResult_t ncclAllReduce(const void* sendbuff, void* recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream) {
  return submit(comm, {Kind::allreduce, sendbuff, recvbuff, count, datatype, op, {}, stream}, [&] {
    return nccl().ncclAllReduce(sendbuff, recvbuff, count, datatype, op, comm, stream);
  });
}

ncclResult_t ncclReduceScatter(const void* sendbuff, void* recvbuff, size_t recvcount,
                               ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream) {
  return submit(
      comm, {Kind::reducescatter, sendbuff, recvbuff, recvcount, datatype, op, {}, stream}, [&] {
        return nccl().ncclReduceScatter(sendbuff, recvbuff, recvcount, datatype, op, comm, stream);
      });
}

ncclResult_t ncclReduce(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
  return submit(comm, {Kind::reduce, sendbuff, recvbuff, count, datatype, op, root, stream}, [&] {
    return nccl().ncclReduce(sendbuff, recvbuff, count, datatype, op, root, comm, stream);
  });
}

ncclResult_t ncclAllGather(const void* sendbuff, void* recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
  return submit(
      comm, {Kind::allgather, sendbuff, recvbuff, sendcount, datatype, {}, {}, stream},
      [&] { return nccl().ncclAllGather(sendbuff, recvbuff, sendcount, datatype, comm, stream); });
}

ncclResult_t ncclBroadcast(const void* sendbuff, void* recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  return submit(
      comm, {Kind::broadcast, sendbuff, recvbuff, count, datatype, {}, root, stream}, [&] {
        return nccl().ncclBroadcast(sendbuff, recvbuff, count, datatype, root, comm, stream);
      });
}

ncclResult_t ncclBcast(void* buff, size_t count, ncclDataType_t datatype, int root, ncclComm_t comm,
                       cudaStream_t stream) {
  return submit(comm, {Kind::broadcast, buff, buff, count, datatype, {}, root, stream}, [&] {
    return VENTURI_STOCK(ncclBcast)(buff, count, datatype, root, comm, stream);
  });
}

ncclResult_t ncclAlltoAll(const void* sendbuff, void* recvbuff, size_t count,
                          ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
  return submit(comm, {Kind::alltoall, sendbuff, recvbuff, count, datatype, {}, {}, stream}, [&] {
    return VENTURI_STOCK(ncclAlltoAll)(sendbuff, recvbuff, count, datatype, comm, stream);
  });
}

ncclResult_t ncclGather(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype,
                        int root, ncclComm_t comm, cudaStream_t stream) {
  return submit(comm, {Kind::gather, sendbuff, recvbuff, count, datatype, {}, root, stream}, [&] {
    return VENTURI_STOCK(ncclGather)(sendbuff, recvbuff, count, datatype, root, comm, stream);
  });
}

ncclResult_t ncclScatter(const void* sendbuff, void* recvbuff, size_t count,
                         ncclDataType_t datatype, int root, ncclComm_t comm, cudaStream_t stream) {
  return submit(comm, {Kind::scatter, sendbuff, recvbuff, count, datatype, {}, root, stream}, [&] {
    return VENTURI_STOCK(ncclScatter)(sendbuff, recvbuff, count, datatype, root, comm, stream);
  });
}

// The program gets NCCL's operator, since a call with it may be forwarded.
ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t* op, void* scalar, ncclDataType_t datatype,
                                      ncclScalarResidence_t residence, ncclComm_t comm) {
  const auto stock = [&] {
    return nccl().ncclRedOpCreatePreMulSum(op, scalar, datatype, residence, comm);
  };
  return stand_in(stock, [&] {
    const std::shared_ptr<Companion> companion = Companion::find(comm);
    if (companion) companion->await_preparation();
    const ncclResult_t result = from_stock(stock());
    if (companion && !has_failed(result))
      companion->add_operator(*op, scalar, datatype, residence == ncclScalarDevice);
    return result;
  });
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t comm) {
  const auto stock = [&] { return nccl().ncclRedOpDestroy(op, comm); };
  return stand_in(stock, [&] {
    if (const std::shared_ptr<Companion> companion = Companion::find(comm))
      companion->remove_operator(op);
    return from_stock(stock());
  });
}

ncclResult_t ncclGroupStart() {
  const auto stock = [] { return nccl().ncclGroupStart(); };
  return stand_in(stock, [&] {
    const ncclResult_t result = from_stock(stock());
    if (!has_failed(result)) NcclGroup::current().start();
    return result;
  });
}

ncclResult_t ncclGroupEnd() {
  return end_group(true, [] { return nccl().ncclGroupEnd(); });
}

#if NCCL_VERSION_CODE < NCCL_VERSION(2, 22, 0)
struct ncclSimInfo_t;
#endif

ncclResult_t ncclGroupSimulateEnd(ncclSimInfo_t* simInfo) {
  return end_group(false, [&] { return VENTURI_STOCK(ncclGroupSimulateEnd)(simInfo); });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
