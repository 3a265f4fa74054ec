// The functions of the mock that move data.
#include "tests/dropin/mock_nccl_group.hpp"

using venturi::mock::Kind;
using venturi::mock::submit;

// A collective, and its form of NCCL 2.32 that takes a config. Neither calls the other, so a
// drop-in that lacks one of them is passed by.
#define COLLECTIVE(name, kind, root, op, ...)                                                    \
  ncclResult_t name(const void* sendbuff, void* recvbuff, size_t count,                          \
                    ncclDataType_t datatype __VA_OPT__(, ) __VA_ARGS__, ncclComm_t comm,         \
                    cudaStream_t) {                                                              \
    return submit({Kind::kind, comm, sendbuff, recvbuff, count, datatype, root, op});            \
  }                                                                                              \
  ncclResult_t name##Config(const void* sendbuff, void* recvbuff, size_t count,                  \
                            ncclDataType_t datatype __VA_OPT__(, ) __VA_ARGS__, ncclComm_t comm, \
                            cudaStream_t, const void*) {                                         \
    return submit({Kind::kind, comm, sendbuff, recvbuff, count, datatype, root, op});            \
  }

// NOLINTBEGIN(readability-identifier-naming): the names are NCCL's.
extern "C" {

COLLECTIVE(ncclAllReduce, allreduce, 0, op, ncclRedOp_t op)
COLLECTIVE(ncclReduceScatter, reducescatter, 0, op, ncclRedOp_t op)
COLLECTIVE(ncclReduce, reduce, root, op, ncclRedOp_t op, int root)
COLLECTIVE(ncclAllGather, allgather, 0, ncclSum)
COLLECTIVE(ncclBroadcast, broadcast, root, ncclSum, int root)
COLLECTIVE(ncclAlltoAll, alltoall, 0, ncclSum)
COLLECTIVE(ncclGather, gather, root, ncclSum, int root)
COLLECTIVE(ncclScatter, scatter, root, ncclSum, int root)

#ifdef MOCK_EXPORTS_MORE
/// Stands for what a later NCCL adds. It is an allreduce.
ncclResult_t ncclFutureCollective(const void* sendbuff, void* recvbuff, size_t count,
                                  ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                                  cudaStream_t /*stream*/) {
  return submit({Kind::allreduce, comm, sendbuff, recvbuff, count, datatype, 0, op});
}
#endif

ncclResult_t ncclBcast(void* buff, size_t count, ncclDataType_t datatype, int root, ncclComm_t comm,
                       cudaStream_t stream) {
  return ncclBroadcast(buff, buff, count, datatype, root, comm, stream);
}

ncclResult_t ncclSend(const void* sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t /*stream*/) {
  return submit({Kind::send, comm, sendbuff, nullptr, count, datatype, peer});
}

ncclResult_t ncclRecv(void* recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t /*stream*/) {
  return submit({Kind::recv, comm, nullptr, recvbuff, count, datatype, peer});
}

ncclResult_t ncclGroupStart() {
  venturi::mock::start_group();
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() { return venturi::mock::end_group(); }

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
