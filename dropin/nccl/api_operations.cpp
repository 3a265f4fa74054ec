// The functions of NCCL's that move data.
#include "dropin/nccl/group.hpp"
#include "dropin/nccl/registry.hpp"

using namespace venturi;
using namespace venturi::dropin;
using Kind = OperationKind;

namespace {

/// `forward` may be kept until the group ends.
template <class Forward>
ncclResult_t submit(ncclComm_t comm, const Request& request, const Forward& forward,
                    bool configured = false) noexcept {
  return stand_in(forward, [&] {
    return NcclGroup::current().submit(comm, request, configured, std::cref(forward),
                                       [&] { return NcclGroup::StockCall(forward); });
  });
}

template <class Forward>
ncclResult_t pass_on(ncclComm_t comm, cudaStream_t stream, const Forward& forward) noexcept {
  return stand_in(forward,
                  [&] { return NcclGroup::current().pass_on(comm, stream, std::cref(forward)); });
}

template <class End>
ncclResult_t end_group(bool runs, const End& end) noexcept {
  return stand_in(
      end, [&] { return NcclGroup::current().end([&] { return from_stock(end()); }, runs); });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NCCL's.
#if NCCL_VERSION_CODE < NCCL_VERSION(2, 22, 0)
struct ncclSimInfo_t;
#endif
#if NCCL_VERSION_CODE < NCCL_VERSION(2, 27, 0)
using ncclWindow_t = struct ncclWindow*;
#endif
#if NCCL_VERSION_CODE < NCCL_VERSION(2, 29, 0)
struct ncclWaitSignalDesc_t;
#endif
#ifndef NCCL_COLLCONFIG_INITIALIZER
struct ncclCollConfig_t;
#endif

extern "C" {

ncclResult_t ncclSend(const void* sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return submit(comm, {Kind::send, sendbuff, nullptr, count, datatype, {}, peer, stream},
                [=] { return nccl().ncclSend(sendbuff, count, datatype, peer, comm, stream); });
}

ncclResult_t ncclRecv(void* recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return submit(comm, {Kind::recv, nullptr, recvbuff, count, datatype, {}, peer, stream},
                [=] { return nccl().ncclRecv(recvbuff, count, datatype, peer, comm, stream); });
}

// A collective and its twin that takes a config. `parameters` and `arguments` are those between the
// type and the communicator, each with a comma after it.
#define VENTURI_LIST(...) __VA_ARGS__
#define VENTURI_COLLECTIVE(name, kind, op, root, parameters, arguments)                            \
  ncclResult_t name(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype,   \
                    VENTURI_LIST parameters ncclComm_t comm, cudaStream_t stream) {                \
    return submit(comm, {Kind::kind, sendbuff, recvbuff, count, datatype, op, root, stream}, [=] { \
      return VENTURI_STOCK(name)(sendbuff, recvbuff, count, datatype, VENTURI_LIST arguments comm, \
                                 stream);                                                          \
    });                                                                                            \
  }                                                                                                \
  ncclResult_t name##Config(const void* sendbuff, void* recvbuff, size_t count,                    \
                            ncclDataType_t datatype, VENTURI_LIST parameters ncclComm_t comm,      \
                            cudaStream_t stream, const ncclCollConfig_t* config) {                 \
    const bool configured = changes_collective(config);                                            \
    return submit(                                                                                 \
        comm, {Kind::kind, sendbuff, recvbuff, count, datatype, op, root, stream},                 \
        [=] {                                                                                      \
          return VENTURI_STOCK(name##Config)(sendbuff, recvbuff, count, datatype,                  \
                                             VENTURI_LIST arguments comm, stream,                  \
                                             configured ? config : nullptr);                       \
        },                                                                                         \
        configured);                                                                               \
  }                                                                                                \
  VENTURI_PROFILING_NAME(name);                                                                    \
  VENTURI_PROFILING_NAME(name##Config)

VENTURI_COLLECTIVE(ncclAllReduce, allreduce, op, 0, (ncclRedOp_t op, ), (op, ));
VENTURI_COLLECTIVE(ncclReduceScatter, reducescatter, op, 0, (ncclRedOp_t op, ), (op, ));
VENTURI_COLLECTIVE(ncclReduce, reduce, op, root, (ncclRedOp_t op, int root, ), (op, root, ));
VENTURI_COLLECTIVE(ncclAllGather, allgather, 0, 0, (), ());
VENTURI_COLLECTIVE(ncclBroadcast, broadcast, 0, root, (int root, ), (root, ));
VENTURI_COLLECTIVE(ncclAlltoAll, alltoall, 0, 0, (), ());
VENTURI_COLLECTIVE(ncclGather, gather, 0, root, (int root, ), (root, ));
VENTURI_COLLECTIVE(ncclScatter, scatter, 0, root, (int root, ), (root, ));

ncclResult_t ncclBcast(void* buff, size_t count, ncclDataType_t datatype, int root, ncclComm_t comm,
                       cudaStream_t stream) {
  return submit(comm, {Kind::broadcast, buff, buff, count, datatype, {}, root, stream}, [=] {
    return VENTURI_STOCK(ncclBcast)(buff, count, datatype, root, comm, stream);
  });
}

ncclResult_t ncclPutSignal(const void* localbuff, size_t count, ncclDataType_t datatype, int peer,
                           ncclWindow_t peerWin, size_t peerWinOffset, int sigIdx, int ctx,
                           unsigned flags, ncclComm_t comm, cudaStream_t stream) {
  return pass_on(comm, stream, [&] {
    return VENTURI_STOCK(ncclPutSignal)(localbuff, count, datatype, peer, peerWin, peerWinOffset,
                                        sigIdx, ctx, flags, comm, stream);
  });
}

ncclResult_t ncclSignal(int peer, int sigIdx, int ctx, unsigned flags, ncclComm_t comm,
                        cudaStream_t stream) {
  return pass_on(comm, stream,
                 [&] { return VENTURI_STOCK(ncclSignal)(peer, sigIdx, ctx, flags, comm, stream); });
}

ncclResult_t ncclWaitSignal(int nDesc, ncclWaitSignalDesc_t* signalDescs, ncclComm_t comm,
                            cudaStream_t stream) {
  return pass_on(comm, stream,
                 [&] { return VENTURI_STOCK(ncclWaitSignal)(nDesc, signalDescs, comm, stream); });
}

// The program gets NCCL's operator, since a call with it may be forwarded.
ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t* op, void* scalar, ncclDataType_t datatype,
                                      ncclScalarResidence_t residence, ncclComm_t comm) {
  const auto stock = [&] {
    return nccl().ncclRedOpCreatePreMulSum(op, scalar, datatype, residence, comm);
  };
  return stand_in(stock, [&] {
    const std::shared_ptr<Wrapper> wrapper = find_wrapper(comm);
    if (wrapper) wrapper->await_preparation();
    const ncclResult_t result = from_stock(stock());
    if (wrapper && !has_failed(result))
      wrapper->add_operator(*op, scalar, datatype, residence == ncclScalarDevice);
    return result;
  });
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t comm) {
  const auto stock = [&] { return nccl().ncclRedOpDestroy(op, comm); };
  return stand_in(stock, [&] {
    if (const std::shared_ptr<Wrapper> wrapper = find_wrapper(comm)) wrapper->remove_operator(op);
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

ncclResult_t ncclGroupSimulateEnd(ncclSimInfo_t* simInfo) {
  return end_group(false, [&] { return VENTURI_STOCK(ncclGroupSimulateEnd)(simInfo); });
}

VENTURI_PROFILING_NAME(ncclSend);
VENTURI_PROFILING_NAME(ncclRecv);
VENTURI_PROFILING_NAME(ncclBcast);
VENTURI_PROFILING_NAME(ncclPutSignal);
VENTURI_PROFILING_NAME(ncclSignal);
VENTURI_PROFILING_NAME(ncclWaitSignal);
VENTURI_PROFILING_NAME(ncclRedOpCreatePreMulSum);
VENTURI_PROFILING_NAME(ncclRedOpDestroy);
VENTURI_PROFILING_NAME(ncclGroupStart);
VENTURI_PROFILING_NAME(ncclGroupEnd);
VENTURI_PROFILING_NAME(ncclGroupSimulateEnd);

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
